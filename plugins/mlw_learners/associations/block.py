"""The `associations` block."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import Field

import mlflowlang as mlw
from mlflowlang import Array
from mlw_learners.associations import itemsets
from mlw_learners.associations.trie import COUNT, LARGEST, SIZE

_MOST_EVENTS = 1_000
_MOST_SHOWN = 12


@dataclass(frozen=True)
class RuleFound(mlw.Event):
    """One for each rule, by falling lift, up to the first thousand."""

    name = "associations.rule"
    antecedent: str
    consequent: str
    support: float
    confidence: float
    lift: float


class Associations(mlw.Block):
    """Finds the items that are often in a basket together, and rules of the form "A, so B".

    `data` has a row for each item of each basket. An itemset is written as its items in sorted
    order, joined by ", ".
    """

    outputs = {
        "itemsets": "A table, the commonest first: `items`, `size`, `count` and `support`.",
        "rules": "A table, the highest lift first: `antecedent`, `consequent`, `support`, "
        "`confidence` and `lift`.",
        "baskets": "How many baskets there are.",
    }

    data: mlw.Table = Field(description="A row for each item of each basket.")
    basket: mlw.Column = Field(description="The column that says which basket.")
    item: mlw.Column = Field(description="The column that says which item.")
    support: float = Field(
        0.01, gt=0, le=1, description="The least share of baskets that hold an itemset."
    )
    confidence: float = Field(
        0.5, ge=0, le=1, description="The least share of an antecedent's baskets that a rule fits."
    )
    max_size: int | None = Field(None, ge=1, description="The most items in an itemset or rule.")
    limit: int = Field(
        2_000_000, ge=1, le=10**12, description="More itemsets, or rules, than this is an error."
    )

    def check(self, checker: mlw.Checker) -> None:
        if self.basket == self.item:
            checker.error("`basket` and `item` must be different columns", at="item")
        for option, name in (("basket", self.basket), ("item", self.item)):
            if self.data.kind(name) == "list":
                hint = "give each item of each basket a row of its own"
                checker.error(f'column "{name}" holds lists', hint, at=option)
            elif not self.data.series(name).count():
                checker.error(f'column "{name}" has no values in {self.data.label}', at=option)

    def run(self, context: mlw.Context) -> mlw.Result:
        (owners, distinct), (codes, names) = map(self.data.codes, (self.basket, self.item))
        baskets = itemsets.Baskets.of(owners, len(distinct), codes, self.support)
        context.note(
            f"{mlw.text.counted(len(names), 'item')} in {mlw.text.counted(baskets.count, 'basket')}"
        )
        if gaps := np.count_nonzero((owners < 0) | (codes < 0)):
            context.note(
                f"left out {mlw.text.counted(int(gaps), 'row')} without a basket or an item"
            )
        nodes, rules = self._mine(baskets, context)
        texts, counts = _texts(nodes, baskets.codes, names), nodes[:, COUNT]
        found = pl.DataFrame({"items": texts, "size": nodes[:, SIZE], "count": counts})
        found = found.with_columns(support=counts / baskets.count)
        found = found.sort("count", "size", descending=[True, False], maintain_order=True)
        table = _rules_table(rules, texts, counts, baskets.count)
        for rule in table.head(_MOST_EVENTS).iter_rows() if context.listening else ():
            context.emit(RuleFound(*rule))
        outputs = {"itemsets": mlw.Table(found), "rules": mlw.Table(table)}
        return mlw.Result({**outputs, "baskets": baskets.count})

    def _mine(self, baskets: itemsets.Baskets, context: mlw.Context) -> tuple[Array, Array]:
        largest = min(self.max_size or LARGEST, LARGEST)
        try:
            nodes = itemsets.frequent_itemsets(baskets, largest, self.limit, context)
        except itemsets.TooMany:
            raise mlw.Problem(
                f"`support` is too low: over {self.limit:,} itemsets are in at least "
                f"{baskets.least:,} of the {mlw.text.counted(baskets.count, 'basket')}",
                "raise `support`, give `max_size`, or raise `limit`",
                at="support",
            ) from None
        try:
            return nodes, itemsets.confident_rules(nodes, self.confidence, self.limit)
        except itemsets.TooMany:
            raise mlw.Problem(
                f"`support` or `confidence` is too low: {len(nodes):,} itemsets give over "
                f"{self.limit:,} rules",
                "raise one of them, give `max_size`, or raise `limit`",
                at="support",
            ) from None

    def summary(self, result: mlw.Result) -> Iterator[mlw.View]:
        rules, found = result["rules"], result["itemsets"]
        if len(rules):
            first, then, _, confidence, lift = rules.frame.row(0)
            strongest = f"{first} → {then} (confidence {confidence:.0%}, lift {lift:.3g})"
        else:
            option = "confidence" if (found.values("size") > 1).any() else "support"
            strongest = f"none; a lower `{option}` may give some"
        yield mlw.Facts({"strongest rule": strongest, "rules": len(rules), "itemsets": len(found)})
        if len(rules):
            yield mlw.Listing(rules, "Rules, highest lift first")
        if len(found):
            yield mlw.Listing(found, "Itemsets, commonest first", 5)

    def figures(self, result: mlw.Result) -> Iterator[mlw.Figure]:
        rules, found = result["rules"], result["itemsets"]
        if len(rules):
            best = rules.frame.head(_MOST_SHOWN)
            labels = [f"{first} → {then}" for first, then, *_ in best.iter_rows()]
            lifts = {"lift": best["lift"].to_numpy()}
            yield mlw.Bars(
                "The strongest rules", "lift: times likelier than by chance", labels, lifts
            )
        if len(rules) > 2 * _MOST_SHOWN:
            x, y = rules.values("support"), rules.values("confidence")
            yield mlw.Points("Every rule", "support", "confidence", x, y)
        common = found.frame.filter(pl.col("size") > 1).head(_MOST_SHOWN)
        if len(common):
            shares, labels = {"support": common["support"].to_numpy()}, common["items"].to_list()
            yield mlw.Bars("Most often together", "share of baskets", labels, shares)


def _texts(nodes: Array, codes: Array, values: pl.Series) -> pl.Series:
    """The text of each itemset. An item with a comma or a quote in it is put in quotes."""
    order = np.argsort(codes)
    plain = map(mlw.text.class_name, values.gather(codes[order]))
    quoted = [json.dumps(n, ensure_ascii=False) if "," in n or '"' in n else n for n in plain]
    names, places = pl.Series(quoted, dtype=pl.String), np.argsort(order)
    by_size, parts = np.argsort(nodes[:, SIZE], kind="stable"), [names.clear()]
    for chosen in np.split(by_size, np.bincount(nodes[:, SIZE]).cumsum())[1:-1]:
        members = np.sort(places[itemsets.members(nodes, chosen)], axis=1)
        parts.append(names.gather(members.ravel()).reshape(members.shape).arr.join(", "))
    return pl.concat(parts, rechunk=True).gather(np.argsort(by_size))


def _rules_table(rules: Array, texts: pl.Series, counts: Array, baskets: int) -> pl.DataFrame:
    first, then, both = rules.T.copy()
    columns = {
        "antecedent": texts.gather(first),
        "consequent": texts.gather(then),
        "support": counts[both] / baskets,
        "confidence": counts[both] / counts[first],
        "lift": counts[both] * float(baskets) / (counts[first] * counts[then]),
    }
    return pl.DataFrame(columns).sort("lift", "confidence", descending=True, maintain_order=True)
