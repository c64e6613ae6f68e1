// A field for each of an algorithm's hyper-parameters, made from the schema that the service gives.

import { amount, choice, controlOf, numberIn } from "../controls.js";

/** What is typed is kept under the algorithm's name, since another's `learning_rate` is another thing. */
export function hyperParameters(algorithm, backbone, values) {
  const schemas = Object.entries({ ...algorithm.backbones?.[backbone], ...algorithm.params });
  const fields = schemas.map(([own, { anyOf, ...schema }]) => {
    const { type, enum: options, description, minimum, maximum, exclusiveMinimum, exclusiveMaximum } = { ...schema, ...anyOf?.[0] };
    const [name, key] = [`params.${own}`, `${algorithm.name}.${own}`];
    const usual = algorithm.backbones ? "The recipe's" : String(schema.default ?? "Automatic");
    const hint = description?.replaceAll("`", "");
    const bounds = { min: minimum, max: maximum, above: exclusiveMinimum, below: exclusiveMaximum, step: type === "integer" && 1 };
    const made = options || type === "boolean"
      ? choice(name, [["", usual], ...(options ?? ["true", "false"])], values[key], hint)
      : amount(name, { value: values[key], placeholder: usual, ...bounds }, hint);
    const control = controlOf(made);
    control.dataset.key = key;
    return { made, own, control, read: () => (options ? control.value : type === "boolean" ? control.value === "true" : numberIn(control)) };
  });
  const given = () => fields.filter(({ control }) => control.value.trim());
  return { fields: fields.map(({ made }) => made), areSet: given().length > 0, read: () => Object.fromEntries(given().map(({ own, read }) => [own, read()])) };
}
