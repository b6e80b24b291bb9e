"""Closed classes of English words."""

from __future__ import annotations

import re

from bloatscope.analysis.facts.naming import make_wordset

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: number for number, word in enumerate(_SMALL.split())}
NUMBER_WORDS |= {word: 20 + 10 * number for number, word in enumerate(_TENS.split())}
_MONTHS = "january february march april may june july august september october november december"
MONTHS = tuple(_MONTHS.split())
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

FUNCTION_WORDS = make_wordset(
    "a an the this that these those my our your their his her its i we you he she it they me us him them "
    "am is are was were be been being do does did have has had having will would shall should can could may might must "
    "and or but so if then than because as not no nor of in on at to for from by with without about into onto over "
    "under until till before after between through per via up down out off back again also too just only still now "
    "please instead rather actually really very there here what which who whom whose when where why how all any some "
    "each every both either other another else more less most same such one ones yes yeah ok okay thanks thank sorry "
    "well oh ah hi hello hey let lets s t d m ll re ve don doesn didn isn aren wasn won cannot around though already "
    "yet even like while since once total altogether apiece plus"
)
# Verbs and fillers of requests. They say nothing about whose value it is.
REQUEST_WORDS = make_wordset(
    "want wants wanted need needs needed like prefer make made makes get got go goes going gone put set use using used "
    "change changed changes changing move moved moving switch switched update updated correct corrected right wrong "
    "new old current actual real proper previous original think thought know said say says meant mean gave give told "
    "tell see look looking find take takes keep stay stays leave work works fine good great better best sure help "
    "confirm confirmed following details detail information noted done understood come comes try wait mistake typo "
    "able possible way thing things something anything push pushed bump raise lower increase reduce drop cut "
    "correction sounds perfect wish ahead"
)
PEOPLE = make_wordset(
    "person people guest passenger ticket seat adult traveler traveller rider attendee pax diner head"
)
DURATIONS = make_wordset("ms millisecond s sec second min minute h hr hour")
STAYS = make_wordset("day night week month year")
SIZES = make_wordset("kb mb gb tb kib mib gib mi gi")
WEIGHTS = make_wordset("gram kg kilo kilogram lb lbs pound ton tonne oz")

_CHOICES = {
    "colour": "black white red blue green yellow orange purple pink brown grey gray silver gold navy beige teal",
    "size": "small medium large extra-large xs xl xxl king queen twin",
    "class": "economy premium-economy basic-economy business-class first-class second-class",
    "shipping speed": "standard express overnight expedited next-day same-day two-day",
    "frequency": "hourly daily nightly weekly fortnightly biweekly monthly quarterly yearly annual annually",
    "format": "csv pdf json xml xlsx excel docx yaml parquet markdown html png jpeg svg",
    "environment": "staging production prod sandbox",
    "payment method": "paypal cash cheque credit-card debit-card gift-card bank-transfer",
    "card": "visa mastercard amex",
    "account": "checking savings",
    "seat": "aisle window-seat middle-seat",
    "diet": "vegan vegetarian pescatarian halal kosher",
    "language": "english french german spanish italian portuguese dutch polish japanese chinese korean arabic",
    "currency": "usd eur gbp chf jpy cad aud",
}
CHOICES = {tuple(word.split("-")): name for name, listed in _CHOICES.items() for word in listed.split()}


def list_content_words(text: str) -> list[str]:
    """Return the words of a text that say what it is about, in lower case."""
    said = re.findall(r"[^\W\d_]{2,}", text.lower())
    return [word for word in said if word not in FUNCTION_WORDS and word not in REQUEST_WORDS]
