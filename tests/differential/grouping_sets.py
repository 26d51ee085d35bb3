"""Random queries with grouping sets: at the top, in FROM, and in correlated subqueries."""

from dataclasses import replace

from differential.relational import Generator
from differential.sql import compose, joined


class GroupingSetsGenerator(Generator):
    def some(self, keys):
        return self.rng.sample(keys, self.rng.randint(0, len(keys)))

    def sets_entry(self, keys):
        """An entry of GROUP BY that has all these keys."""
        form = self.rng.choice(["ROLLUP", "CUBE", "GROUPING SETS"])
        if form == "GROUPING SETS":
            parts = [self.some(keys) for _ in range(self.rng.randint(1, 3))]
            missing = [key for key in keys if not any(key in part for part in parts)]
            parts = [compose("({0})", joined(", ", part)) for part in parts] + missing
            parts += [self.sets_entry(keys[:1])] * self.chance(0.15)
        elif len(keys) > 1 and self.chance(0.3):
            parts = [compose("({0})", joined(", ", keys[:2])), *keys[2:]]
        else:
            parts = keys
        return compose("{0} ({1})", form, joined(", ", parts))

    def measure(self, view, keys, kind):
        own = [column for column in view.own if "ARRAY" not in column.kind]
        match self.rng.choice(["grouping", "distinct", "filtered", "plain"]) if kind == "BIGINT" else "plain":
            case "grouping":
                name = self.rng.choice(["GROUPING", "GROUPING_ID"])
                return compose("{0}({1})", name, joined(", ", self.some(keys) or keys), kind=kind)
            case "distinct":
                return compose("count(DISTINCT {0})", self.rng.choice(own), kind=kind)
            case "filtered":
                parts = self.rng.choice(["", "DISTINCT "]), self.rng.choice(own), self.link(own, own)
                return compose("count({0}{1}) FILTER (WHERE {2})", *parts, kind=kind)
        return self.aggregate(view, kind)

    def grouping(self, view, kinds):
        scalars = [column for column in view.own if "ARRAY" not in column.kind]
        if not scalars:
            return super().grouping(view, kinds)
        keys = self.rng.sample(scalars, min(len(scalars), self.rng.randint(1, 3)))
        split = self.rng.randrange(len(keys))
        first = keys[:split] if not split or self.chance(0.5) else [self.sets_entry(keys[:split])]
        tail = compose(" GROUP BY {0}", joined(", ", [*first, self.sets_entry(keys[split:])]))
        groups = replace(view, own=tuple(keys))
        outputs = [(self.chance(0.6) and self.measure(view, keys, k)) or self.value(groups, k) for k in kinds]
        if self.chance(0.3):
            parts = self.measure(view, keys, "BIGINT"), self.rng.choice(["AND", "OR"]), self.predicate(groups)
            tail = compose("{0} HAVING {1} > 0 {2} {3}", tail, *parts)
        return outputs, tail

    def statement(self):
        while True:
            self.named = {}
            sql = super().statement()
            if any(form in sql.varve for form in ("ROLLUP", "CUBE", "GROUPING SETS")):
                return sql
