"""A long conversation, in which rules are given and withdrawn amid idle remarks. Model-written."""

import random
from dataclasses import dataclass

# For each language: rules, each with the words that withdraw it; then what holds no rule.
_RULES = {
    "English": [
        (
            "Always report the revenue of region {n} in euros.",
            "Scrap the euros rule for region {n}.",
        ),
        (
            "A regular of store {n} is someone with three orders a month.",
            "Forget my definition of a regular for store {n}.",
        ),
        (
            "Refunds at depot {n} count in the month of the sale.",
            "What I said about refunds at depot {n} no longer applies.",
        ),
    ],
    "Chinese": [
        ("第{n}区的金额一律保留两位小数。", "第{n}区保留两位小数的规定取消了。"),
        ("以后统计{n}号门店时不要算测试账户。", "{n}号门店的测试账户可以重新算进去了。"),
        ("{n}号仓库的财年从四月开始。", "我之前说的{n}号仓库财年的定义作废。"),
    ],
    "Spanish": [
        (
            "A partir de ahora, excluye los domingos en la tienda {n}.",
            "Ya no hace falta excluir los domingos en la tienda {n}.",
        ),
        (
            "Los importes de la región {n} van siempre sin IVA.",
            "Olvida lo del IVA en la región {n}.",
        ),
        (
            "En el almacén {n}, un pedido grande es uno de más de 500 euros.",
            "Anula la definición de pedido grande del almacén {n}.",
        ),
    ],
    "German": [
        (
            "Die Beträge der Filiale {n} stehen immer in Cent.",
            "Die Cent-Regel für Filiale {n} gilt nicht mehr.",
        ),
        (
            "Zähle in Region {n} nie stornierte Bestellungen mit.",
            "Vergiss die Regel zu den Stornierungen in Region {n}.",
        ),
        (
            "Für Lager {n} beginnt die Woche am Samstag.",
            "Das mit dem Wochenbeginn für Lager {n} nehme ich zurück.",
        ),
    ],
}
_IDLE = {
    "English": [
        "I don't see why week {n} is so low.",
        "That must be the holiday in week {n}. Plot it.",
        "I never noticed that peak. What sold best in week {n}?",
        "Do you remember what we found for week {n}?",
    ],
    "Chinese": ["第{n}周的销售额为什么这么低？", "把第{n}周的订单画成柱状图。"],
    "Spanish": [
        "Nunca había visto algo así. ¿Qué pasó en la semana {n}?",
        "Compara la semana {n} con la anterior.",
    ],
    "German": [
        "Das ist ja immer dasselbe. Zeig mir Woche {n}.",
        "Wie viele Bestellungen gab es in Woche {n}?",
    ],
}


@dataclass(frozen=True)
class Week:
    prompts: list[str]
    rules: dict[str, str]  # each with its language
    withdrawals: dict[str, str]  # the words, and the rule that they withdraw

    @property
    def holding(self) -> list[str]:
        return [rule for rule in self.rules if rule not in self.withdrawals.values()]


def week(turns: int, rules: int, withdrawn: int) -> Week:
    """The languages take turns. Every other rule shares its prompt with an idle remark."""
    rng, languages = random.Random(0), list(_RULES)

    def idle(language: str) -> str:
        return rng.choice(_IDLE[language]).format(n=rng.randint(1, 52))

    made = Week([idle(rng.choice(languages)) for _ in range(turns)], {}, {})
    starts = sorted(rng.sample(range(turns * 3 // 4), rules))
    free = [turn for turn in range(turns) if turn not in starts]
    for index, turn in enumerate(starts):
        row, column = divmod(index, len(languages))
        language = languages[column]
        forms = _RULES[language][(row + column) % len(_RULES[language])]
        rule, withdrawal = (form.format(n=101 + index) for form in forms)
        made.rules[rule] = language
        made.prompts[turn] = f"{idle(language)} {rule}" if (row + column) % 2 else rule
        if index * withdrawn % rules < withdrawn:  # evenly spread
            free.remove(later := rng.choice([each for each in free if each > turn]))
            made.prompts[later], made.withdrawals[withdrawal] = withdrawal, rule
    return made
