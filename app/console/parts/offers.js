// What can work on a table, as far as its columns' profiles tell. The training form offers no more.

const PARTS = ["train", "validation", "test"];

function namesParts({ type, n_distinct, top_values }) {
  const values = top_values.map(({ value }) => String(value).toLowerCase());
  const isComplete = type === "categorical" && n_distinct === values.length;
  return isComplete && values.every((value) => PARTS.includes(value)) && values.includes("train") && values.includes("validation");
}

export const SPLITS = {
  time_column: {
    label: "By time",
    hint: "It is scored on the newest rows, and then learns them too.",
    needs: "a column of dates or numbers with no gaps",
    suits: ({ type, n_distinct }) => n_distinct >= 3 && ["datetime", "numeric"].includes(type),
  },
  group_column: {
    label: "By group",
    hint: "It is scored on customers or sites that it has not seen.",
    needs: "a column of three or more groups with no gaps",
    suits: ({ n_distinct }) => n_distinct >= 3,
  },
  split_column: {
    label: "As a column says",
    hint: "Each row goes where its cell says: train, validation or test.",
    needs: "a column that holds train, validation or test in every row",
    suits: namesParts,
  },
};

const whole = (columns, target) => columns.filter(({ name, n_missing }) => name !== target.name && !n_missing);

export const targetsIn = (columns) => columns.filter(({ type, n_distinct }) => type !== "datetime" && n_distinct > 1);
export const weightsIn = (columns, target) => whole(columns, target).filter(({ type, min }) => type === "numeric" && !(min < 0));

/** Dates come first. */
export function splittersIn(columns, target, split) {
  return whole(columns, target).filter(SPLITS[split].suits).toSorted((a, b) => (b.type === "datetime") - (a.type === "datetime"));
}

/** The likeliest comes first. */
export function tasksFor({ type, integer, n_distinct, n_missing, isRetyped }, nRows) {
  const classes = n_distinct === 2 ? "binary" : "multiclass";
  // As another type it may have other values than its profile counts, such as 1 and 01.
  if (isRetyped) return [...new Set([type === "numeric" && n_distinct > 2 ? "regression" : classes, "binary", "multiclass", type === "numeric" && "regression"])].filter(Boolean);
  if (type !== "numeric") return [classes];
  const areFew = n_distinct === 2 || (integer && n_distinct <= 10 && nRows - n_missing >= 3 * n_distinct);
  return areFew ? [classes, "regression"] : n_distinct <= 0.8 * nRows ? ["regression", classes] : ["regression"];
}

export function classesOf({ top_values, min, max }) {
  return top_values.length === 2 ? top_values.map(({ value }) => value).toSorted((a, b) => (a < b ? -1 : 1)) : [min, max];
}

export const suitsTarget = (loss, { min }) => !(min < 0 && ["log", "poisson"].includes(loss));

export function suitsProblem({ installed, regression, losses, monotone }, task, loss, isMonotone) {
  return installed && (task !== "regression" || (regression && losses.includes(loss))) && (monotone || !isMonotone);
}
