"""What the callers of one model would trip over in another."""

from ptarl_core.errors import listing, quote
from ptarl_core.model.manifest import ModelCard
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.schema import Column


def differences(old: ModelCard, new: ModelCard) -> list[str]:
    """Each is a sentence that lacks its subject, the new model."""
    found = []
    if new.target != old.target:
        found.append(f"predicts {quote(new.target)}, not {quote(old.target)}.")
    if new.task != old.task:
        found.append(f"has the task {new.task}, not {old.task}.")
    if new.classes and old.classes and repr(new.classes) != repr(old.classes):  # 1 == True
        before, after = (
            {repr(label): label for label in card.classes or []} for card in (old, new)
        )
        changes = {"gains": after.keys() - before.keys(), "loses": before.keys() - after.keys()}
        told = [
            f"{verb} {listing((before | after)[key] for key in sorted(keys))}"
            for verb, keys in changes.items()
            if keys
        ]
        found.append(f"has other classes: it {' and '.join(told) or 'orders them otherwise'}.")
    earlier = {column.name: column for column in old.features}
    names = match_names([column.name for column in new.features], earlier)
    if added := [column.name for column in new.features if column.name not in names]:
        found.append(f"needs columns that callers may not send: {listing(added, 20)}.")
    if dropped := [name for name in earlier if name not in names.values()]:
        found.append(f"does not use the columns {listing(dropped, 20)}.")
    found += [
        f"reads {quote(column.name)} as {_kind(column)}, not as {was}."
        for column in new.features
        if column.name in names and (was := _kind(earlier[names[column.name]])) != _kind(column)
    ]
    if old.n_prototypes and not new.n_prototypes:
        found.append("has no prototypes, so it refuses `coordinates` and `segment`.")
    return found


def _kind(column: Column) -> str:
    spelling = column.unit or column.date_order
    return f"{column.type} ({spelling})" if spelling else column.type
