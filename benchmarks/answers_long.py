"""Generate long analyses whose answers depend on what was defined in earlier turns.

Each meaning has words, which the model gets, and a pandas expression, from which the truth is
computed. A question is only asked if every outdated meaning of a term that it uses would give
another number, and if no earlier turn had the same answer.
"""

import itertools
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd
from vega_datasets import local_data

EXCLUSION = "exclusion"
OPENING = "My definitions and exclusions hold for all later questions, until I change them."
_CHANGES = ["change filter", "combine", "change measure", "lift", "undo", "exclude"]
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Meaning:
    words: str
    code: str


@dataclass(frozen=True)
class Subject:
    file: str
    load: Callable[[], pd.DataFrame]
    row: str  # what one row is
    columns: list[str]  # those that questions average
    filters: dict[str, list[Meaning]]
    measure: str
    measures: list[Meaning]
    combination: str
    exclusions: list[Meaning]  # the code selects the rows that stay
    cells: list[str]  # what the analyst runs between turns


@dataclass(frozen=True)
class Question:
    rows: str  # an expression over the defined terms; empty for all rows
    averaged: str  # empty for a count


@dataclass(frozen=True)
class Turn:
    cell: str  # run before the prompt, if any
    event: str
    prompt: str
    truth: str
    stale: list[str]  # what outdated meanings would give
    meant: dict[str, str]  # the code of each term in force, and of the rows that are left out


def _limits(words: str, code: str, values: list[float]) -> list[Meaning]:
    return [Meaning(words.format(value), code.format(value)) for value in values]


def _cars() -> pd.DataFrame:
    # Without gaps, so that no answer depends on how they are treated.
    cars = pd.DataFrame(json.loads(local_data.cars.raw())).dropna()
    return cars.assign(Year=pd.to_datetime(cars.Year).dt.year)


def _weather() -> pd.DataFrame:
    days = local_data.seattle_weather()
    return days.assign(year=days.date.dt.year)


SUBJECTS = [
    Subject(
        "cars.csv",
        _cars,
        "car",
        ["Miles_per_Gallon", "Horsepower", "Displacement", "Weight_in_lbs"],
        {
            "heavy": _limits("over {:,} lbs", "Weight_in_lbs > {}", [2600, 2900, 3200, 3500]),
            "quick": _limits("with Acceleration under {}", "Acceleration < {}", [14, 15, 16, 17]),
        },
        "punch",
        [
            Meaning("Horsepower divided by Cylinders", "Horsepower / Cylinders"),
            Meaning("Horsepower divided by Acceleration", "Horsepower / Acceleration"),
            Meaning("Displacement divided by Cylinders", "Displacement / Cylinders"),
        ],
        "notable",
        _limits("cars whose Year is {}", "Year != {}", [1970, 1973, 1975, 1978]),
        ["df.head(3)", "df.Origin.value_counts()", "df.groupby('Cylinders').Horsepower.max()"],
    ),
    Subject(
        "weather.csv",
        _weather,
        "day",
        ["temp_max", "temp_min", "precipitation", "wind"],
        {
            "wet": _limits("with precipitation over {}", "precipitation > {}", [1, 3, 5, 8]),
            "windy": _limits("with wind of at least {}", "wind >= {}", [3, 3.5, 4, 4.5]),
        },
        "swing",
        [
            Meaning("temp_max minus temp_min", "temp_max - temp_min"),
            Meaning("temp_max minus twice temp_min", "temp_max - 2 * temp_min"),
            Meaning("temp_max divided by wind", "temp_max / wind"),
        ],
        "rough",
        _limits("days whose year is {}", "year != {}", [2012, 2013, 2014, 2015]),
        ["df.head(3)", "df.weather.value_counts()", "df.groupby('year').temp_max.max()"],
    ),
]


def generate(seed: int, number: int, turns: int) -> tuple[Subject, list[Turn]]:
    subject = SUBJECTS[number % len(SUBJECTS)]
    table, chance = subject.load(), random.Random(f"{seed} {number}")
    for _ in range(20):  # some choices of meanings leave a turn without a telling question
        if len(made := list(_Story(subject, table, chance).turns(turns))) == turns:
            return subject, made
    raise SystemExit(f"{subject.file} has too few distinct questions for {turns} turns.")


def compute(table: pd.DataFrame, meanings: dict[str, Meaning], question: Question) -> float | None:
    """The reference. None if there are too few rows for a fair question."""
    terms = {name: table[name] for name in table}
    for name, meaning in meanings.items():
        terms[name] = eval(meaning.code, {}, terms)  # our own expressions, never the model's
    rows = pd.Series(True, table.index) & terms.get(EXCLUSION, True)
    if question.rows:
        rows &= eval(question.rows, {}, terms)
    if rows.sum() < _FEWEST_ROWS:
        return None
    return float(terms[question.averaged][rows].mean() if question.averaged else rows.sum())


_NO_EXCLUSION = Meaning("", "True")


class _Story:
    def __init__(self, subject: Subject, table: pd.DataFrame, chance: random.Random) -> None:
        self.subject, self.table, self.chance = subject, table, chance
        self.history: dict[str, list[Meaning]] = {EXCLUSION: [_NO_EXCLUSION]}
        self.answers: set[str] = set()
        self.changed = ""  # the filter that was changed last

    def turns(self, count: int) -> Iterator[Turn]:
        """Four definitions, then a change every third turn. Ends early if it gets stuck."""
        changes = itertools.chain.from_iterable((x, "", "") for x in itertools.cycle(_CHANGES))
        events = itertools.chain(["set filter", "set measure", "set filter", "exclude"], changes)
        cells = itertools.cycle(self.subject.cells)
        for number, event in enumerate(itertools.islice(events, count)):
            term, statement = self._happen(event) if event else ("", "")
            if not (found := self._question(term)):
                return
            question, truth, stale = found
            self.answers.add(truth)
            parts = [OPENING * (number == 0), statement, self._worded(question)]
            cell = next(cells) if number % 7 == 0 else ""
            yield Turn(cell, event, " ".join(filter(None, parts)), truth, stale, self._meant())

    def _meant(self) -> dict[str, str]:
        meant = {term: past[-1].code for term, past in self.history.items() if term != EXCLUSION}
        if (staying := self.history[EXCLUSION][-1]) != _NO_EXCLUSION:
            meant[EXCLUSION] = staying.code.replace("!=", "==")
        return meant

    def _happen(self, event: str) -> tuple[str, str]:
        """Returns the term that it touches, and what the analyst says."""
        subject, row = self.subject, self.subject.row
        match event:
            case "set filter":
                term = self.chance.choice([x for x in subject.filters if x not in self.history])
                words = self._define(term, subject.filters[term])
                return term, f'"{term.title()}" {row}s are those {words}.'
            case "change filter":
                term = self.changed = self.chance.choice(list(subject.filters))
                words = self._define(term, subject.filters[term])
                return term, f'Change of plan: "{term}" {row}s are now those {words}.'
            case "undo":
                term = self.changed
                self.history[term].append(self.history[term][-2])
                return term, f'I take back my last change to "{term}": use what it meant before.'
            case "set measure" | "change measure":
                words = self._define(term := subject.measure, subject.measures)
                now = "now " * (event == "change measure")
                return term, f'A {row}\'s "{term}" is {now}its {words}.'
            case "combine":
                a, b = subject.filters
                both = Meaning(f"both {a} and {b}", f"{a} & {b}")
                either = Meaning(f"{a} or {b} or both", f"{a} | {b}")
                words = self._define(term := subject.combination, [both, either])
                return term, (
                    f'From now on "{term}" {row}s are those that are {words}, '
                    "as those words are defined when I ask."
                )
            case "exclude":
                words = self._define(EXCLUSION, subject.exclusions)
                return EXCLUSION, f"From now on, leave {words} out of every answer."
            case _:
                words = self.history[EXCLUSION][-1].words
                self.history[EXCLUSION].append(_NO_EXCLUSION)
                return EXCLUSION, f"I take back the exclusion: {words} count again."

    def _define(self, term: str, choices: list[Meaning]) -> str:
        past = self.history.setdefault(term, [])
        unused = [x for x in choices if x not in past]
        past.append(self.chance.choice(unused or [x for x in choices if x != past[-1]]))
        return past[-1].words

    def _question(self, term: str) -> tuple[Question, str, list[str]] | None:
        subject, now = self.subject, {name: past[-1] for name, past in self.history.items()}
        groups = [name for name in (*subject.filters, subject.combination) if name in now]
        # The measure comes three times, so that it is asked about as often as it matters.
        averaged = ["", *subject.columns, *[subject.measure] * 3 * (subject.measure in now)]
        candidates = [
            Question(x, y) for x in [*groups, *(f"~{x}" for x in groups)] for y in averaged
        ]
        self.chance.shuffle(candidates)
        for question in candidates:
            named = {EXCLUSION, question.rows.lstrip("~"), question.averaged}
            if term and term not in named:
                continue
            used = named | set(subject.filters) if subject.combination in named else named
            value = compute(self.table, now, question)
            if value is None or abs(value * 100 % 1 - 0.5) < 1e-6:  # a tie rounds either way
                continue
            outdated = (
                compute(self.table, now | {name: old}, question)
                for name, past in self.history.items()
                for old in dict.fromkeys(past)
                if name in used and old != now[name]
            )
            form = "{:.2f}" if question.averaged else "{:.0f}"
            truth, stale = form.format(value), list(outdated)
            if None not in stale and truth not in self.answers | set(map(form.format, stale)):
                return question, truth, list(map(form.format, stale))
        return None

    def _worded(self, question: Question) -> str:
        rows, group = f"{self.subject.row}s", question.rows.replace("~", "not ")
        if not question.averaged:
            return f"How many {rows} are {group}? Reply as @answer[count]."
        return (
            f"What is the mean {question.averaged} of {rows} that are {group}? "
            "Reply as @answer[number], to 2 decimals."
        )
