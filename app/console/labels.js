// The console's words for the API's. Forms, summaries and errors all take them from here.

const OF_A_DATASET = {
  format: "File format",
  sheet: "Sheet",
  encoding: "Text encoding",
  delimiter: "Delimiter",
  quote: "Quotes",
  skip_lines: "Lines to skip",
  has_header: "Header",
  column_names: "Column names",
  ragged_rows: "Rows of the wrong width",
  total_rows: "Rows of totals",
  decimal: "Decimal mark",
  date_order: "Date order",
  century_start: "Earliest two-digit year",
  missing_values: "Missing markers",
  detect_missing_values: "? and NULL among categories",

  target: "Column to predict",
  task: "Kind of answer",
  name: "Model name",
  algorithm: "Algorithm",
  time_limit_s: "Time limit, seconds",
  split: "Split",
  time_column: "Time column",
  group_column: "Group column",
  split_column: "Split column",
  weight_column: "Row weights",
  class_weight: "Weigh each class alike",
  positive_class: "Class to find",
  decision: "When to flag a row",
  threshold: "Threshold",
  costs: "Costs",
  false_positive: "Cost of a false alarm",
  false_negative: "Cost of a miss",
  loss: "Loss",
  quantile: "Quantile",
  refit: "Refit on all rows",
  blend: "Blend a comparison's candidates",
  seed: "Seed",
  max_epochs: "Most epochs",
  recipe: "Recipe",
  backbone: "Backbone",
  column_types: "Type",
  monotone: "Monotone",
};

export const LABELS = {
  ...OF_A_DATASET,
  interval: "Interval",
  keep: "Columns to copy",
  keep_features: "Copy every column",
  join: "Add them to this version's dataset",
  description: "Description",
  tag: "Tag",
  tag_value: "Its value",
  row_id: "Id",
  column: "Column to vary",
  dataset_id: "Or a stored dataset",
  alias: "Alias",
  id_column: "Id column",
  sample_rate: "Percent of rows to keep",
  retention_days: "Days to keep them",
  window: "Period",
  version: "Version",
  by: "Column to group by",
  reasons: "Reasons for each row",
  reason: "Why",

  connection: "Connection",
  table: "Table",
  query: "Query",
  path: "Path",
  mode: "If it is there",
  cron: "Cron line",
  time_zone: "Time zone",
  when_worse: "Also when its monitor says worse",
  approval: "Wait for approval before promoting",
  actor: "Who",
  action: "Action",
  audit_target: "Target",
};

const VALUES = {
  task: { binary: "One of two classes", multiclass: "One of several classes", regression: "A number" },
  loss: { squared_error: "Squared error", log: "Relative error (log)", poisson: "Counts (Poisson)", quantile: "A quantile" },
  column_types: { numeric: "Number", categorical: "Category", datetime: "Date or time", text: "Free text", identifier: "Identifier" },
  recipe: { default: "Tuned for accuracy", paper: "The paper's" },
  monotone: { increasing: "Only rises", decreasing: "Only falls" },
  total_rows: { skip: "Skip them", keep: "Keep them" },
  decimal: { ".": "Point: 1.5", ",": "Comma: 1,5" },
  quote: { '"': 'Double: "', "'": "Single: '", none: "None" },
  detect_missing_values: { false: "Keep them as they are" },
  has_header: { true: "First row", false: "None" },
  date_order: { dmy: "Day first", mdy: "Month first", ymd: "Year first" },
  ragged_rows: { error: "Refuse the file", skip: "Skip them", pad: "Pad them" },
  algorithm: {
    ptarl: "PTaRL",
    backbone: "Plain network",
    linear: "Linear model",
    cart: "CART tree",
    cls: "CLS tree",
    id3: "ID3 tree",
    c45: "C4.5 tree",
    lightgbm: "LightGBM",
    xgboost: "XGBoost",
    gradient_boosting: "Gradient boosting",
    random_forest: "Random forest",
    bagging: "Bagging",
    adaboost: "AdaBoost",
    catboost: "CatBoost",
    blend: "Blend",
  },
};

export const NAME_RULE = "use up to 100 letters, digits, dots, dashes and underscores, and start with a letter or digit";

/** A hyper-parameter keeps its own name, and a field inside another has that of the inner one. */
export function labelOf(name) {
  const inner = name.replace(/\.\d+$/, "").split(".").at(-1);
  return name.startsWith("params.") ? inner : Object.hasOwn(LABELS, inner) ? LABELS[inner] : null;
}

/** Whether its control is on a dataset's page. */
export const isOfADataset = (name) => /^(params\.|ignore_columns)/.test(name) || Object.hasOwn(OF_A_DATASET, name);

export const said = (name, value) => (Object.hasOwn(VALUES[name] ?? {}, value) ? VALUES[name][value] : value);
export const optionsOf = (name) => Object.entries(VALUES[name]);
