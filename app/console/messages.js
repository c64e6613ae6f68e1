// The service words its errors and warnings for callers of the API. Here they get the forms' labels.

import { h } from "./dom.js";
import { LABELS, NAME_RULE, said } from "./labels.js";
import { reference } from "./references.js";

const FIELD = Object.keys(LABELS).join("|");
const ID = "(?:ds|job|mdl)_[0-9a-f]{20}";
const label = (name) => (Object.hasOwn(LABELS, name) ? `“${LABELS[name]}”` : name.replace(/[_.]/g, " "));

// Whichever matches first in the text is applied, so what a user wrote stays whole in its quotes.
const RULES = [
  [/ To use one even so, name its column in `text_columns`\./, () => ""],
  [/put it in `ignore_columns`/, () => `untick its ${label("ignore_columns")}`],
  [/Add one, or take one out of `ignore_columns`/, () => `Tick a column's ${label("ignore_columns")}`],
  [/Leave `task` out/, () => `Set ${label("task")} to “Detect”`],
  [/`column_types` can make an identifier a categorical or numeric feature/, () => `To use an identifier, change its ${label("column_types")}`],
  [/, which is not what `if_model_id` expects\. Look again\./, () => " by now, so nothing was changed."],
  [/, so it refuses `coordinates` and `segment`/, () => ""],
  [/see `versions`/, () => "see “By version”"],
  [/`time_limit_s`(?= cut)/, () => "The time limit"],
  [/`expected_metrics`/, () => "the expected scores"],
  [/`metrics\.test`/, () => "test scores"],
  [/upload them, and submit a scoring job[^.]*/, () => "upload them under Datasets, and choose that dataset here"],
  [/String should match pattern '.*?\$'/, () => NAME_RULE],
  [/(?:Input|String) should/, () => "it should"],
  [/GET \/v1\/\w+ lists them\./, () => "It may have been deleted."],
  [/ See GET \/v1\/\w+\./, () => ""],
  [new RegExp(`There is no (\\w+) '${ID}'`), (noun) => `There is no such ${noun}`],
  [new RegExp(`(?:(?:Job|Comparison|[Mm]odel) )?'?(${ID})'?`), (id) => reference(id)],
  [new RegExp(`(?<=^|; )(?:costs\\.)?(${FIELD})(?:\\.\\d+)?: `), (name) => `${LABELS[name]}: `],
  [/`(\w+)` to "?(\w+)"?(?: or (dmy|mdy|ymd|pad))?(?<=regression"|dmy|mdy|ymd|skip|pad)/, (name, ...values) =>
    `${label(name)} to ${values.filter(Boolean).map((value) => `“${said(name, value)}”`).join(" or ")}`],
  [/`(\w+)(?:: |=)"?([^`"]*)"?`/, (name, value) => `${label(name)} set to “${said(name, value)}”`],
  [/`([\w.]+)`/, label],
  [/(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")/, (quoted) => quoted],
];

export function inPlainWords(text) {
  const matches = RULES.map(([pattern, say]) => [pattern.exec(text), say]).filter(([match]) => match);
  if (!matches.length) return [text];
  const [match, say] = matches.reduce((first, other) => (other[0].index < first[0].index ? other : first));
  return [text.slice(0, match.index), say(...match.slice(1)), ...inPlainWords(text.slice(match.index + match[0].length))];
}

export const problem = (error) => h("p.notice.error", { role: "alert" }, inPlainWords(error.message));
export const success = (...text) => h("p.notice.good", { role: "status" }, text);

export function warnings(list, most = 3) {
  const notices = list.map((text) => h("p.notice", {}, inPlainWords(text)));
  if (notices.length <= most + 1) return notices;
  return [notices.slice(0, most), h("details", {}, h("summary", {}, `${notices.length - most} more warnings`), h(".stack", {}, notices.slice(most)))];
}
