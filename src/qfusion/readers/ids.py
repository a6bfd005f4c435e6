"""Parts of an identifier, such as the subject in rec_S07_3, as `--group` names them."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from qfusion.readers.cells import TEXT, category_keys
from qfusion.readers.tables import find_column
from qfusion.text import listed

NO_GROUPS = "none"  # as a --group: every case is independent

_PART = re.compile(r"[^\W_]+")
_MOST_PARTS = 8
_DITTO = "(?i)[\"'“”„〃»^]+|-?(ditto|do|same|idem|as above|same as above|同上)[-.]?"
# For identifiers without punctuation, such as S07T3, or with more parts in some than in others.
_PATTERNS = (r"^\D*\d+", r"^(.*\D)\d+\D*$", r"^(.*)[\W_][^\W_]+$")


def given_groups(
    table: pd.DataFrame, group: str, cases: pd.Index | np.ndarray
) -> tuple[str | None, np.ndarray]:
    """The column that a `--group` names, and its groups. `cases` are the names that an error shows."""
    name, _, part = (group, "", "") if find_column(table, group) else group.partition(":")
    column = find_column(table, name)
    if column is None:
        if group.lower() == NO_GROUPS:
            return None, np.arange(len(cases))
        raise ValueError(
            f"--group names {name!r}, which is not among {listed([*table, NO_GROUPS], most=60)}."
        )
    cells = without_dittos(table[column])
    values = category_keys((part_of(cells, part) if part else cells).to_frame(column), column)
    if (missing := values.isna().to_numpy()).any():
        raise ValueError(f"{cases[missing.argmax()]} has no group in {listed([group])}.")
    return column, as_groups(values)


def without_dittos(values: pd.Series) -> pd.Series:
    """Each ditto mark gives way to the value above it."""
    is_ditto = values.astype(TEXT).str.fullmatch(_DITTO, na=False)
    return values.mask(is_ditto, values.mask(is_ditto).ffill())


def words(name: str) -> list[str]:
    """PatientID, patient_id and Patient-Id all give patient and id."""
    return _PART.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def part_of(ids: pd.Series, part: str) -> pd.Series:
    """That part of each identifier, or None where it has none.

    `part` is a position such as 3, a range such as 1-3, or a regular expression. Positions count the runs of
    letters and digits from 1, or from -1 at the end. An expression gives its first group, or else its match.
    """
    codes, distinct = pd.factorize(ids)
    texts = [str(text) for text in distinct.tolist()]
    if positions := re.fullmatch(r"(-?[1-9]\d*)(?:-([1-9]\d*))?", part):
        first, last = int(positions[1]), int(positions[2] or positions[1])
        chosen = slice(first - 1, last) if first > 0 else slice(first, last + 1 or None)
        found = [" ".join(_PART.findall(text)[chosen]) or None for text in texts]
    else:
        try:
            pattern = re.compile(part, re.IGNORECASE)
        except re.error as error:
            raise ValueError(
                f"{listed([part])} is not a position, a range such as 1-3, or a regular expression: {error}."
            ) from None
        matches = map(pattern.search, texts)
        found = [match[min(pattern.groups, 1)] if match else None for match in matches]
    return pd.Series(np.array([*found, None], dtype=object)[codes], dtype=object)


def likely_parts(ids: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """The parts that could name a source: each start and each single part. Plainer spellings come first."""
    some = ids.dropna().sample(frac=1, random_state=0).head(10_000)
    count = min(max((len(_PART.findall(str(text))) for text in some), default=0), _MOST_PARTS + 1)
    starts = ["1", *(f"1-{last}" for last in range(2, count))] if count > 1 else []
    seen = {pd.factorize(some)[0].tobytes()}
    for part in [*starts, *map(str, [*range(2, count + 1), *range(-1, -count, -1)]), *_PATTERNS]:
        # Most parts are constant, or divide the cases as another does, which a few cases show quickly.
        codes = pd.factorize(part_of(some, part))[0]
        if codes.max(initial=0) > 1 and codes.tobytes() not in seen:
            seen.add(codes.tobytes())
            yield part, part_of(ids, part)


def as_groups(values: pd.Series, *, ranked: bool = False) -> np.ndarray:
    """Numbers from 0, in the values' own order if `ranked`. A case with no value is a group by itself."""
    groups, _ = pd.factorize(values, sort=ranked)
    missing = groups < 0
    groups[missing] = groups.max() + 1 + np.arange(missing.sum())
    return groups
