import { get } from "../api.js";
import { h } from "../dom.js";
import { count, moment, readingOf } from "../format.js";
import { warnings } from "../messages.js";
import { columnsCard } from "../parts/columns.js";
import { deleteButton } from "../parts/deletion.js";
import { draftOf } from "../parts/draft.js";
import { rowsCard } from "../parts/rows.js";
import { trainingCard } from "../parts/training.js";
import { heading, joined } from "../widgets.js";

export async function datasetPage({ id }) {
  const [dataset, algorithms] = await Promise.all([get(`datasets/${id}`), get("algorithms")]);
  const [status, draft] = [h(".status"), draftOf(dataset)];
  const how = [
    count(dataset.n_rows, "row"),
    dataset.n_duplicate_rows > 0 && count(dataset.n_duplicate_rows, "duplicate"),
    count(dataset.columns.length, "column"),
    ...readingOf(dataset),
    `read ${moment(dataset.created_at)}`,
  ];
  const columns = columnsCard(dataset, draft); // first, so that it hears which column is the target
  return [
    heading(dataset.name, joined(how), deleteButton("datasets", id, dataset.name, status)),
    status,
    warnings(dataset),
    rowsCard(dataset),
    trainingCard(dataset, draft, algorithms.items),
    columns,
  ];
}
