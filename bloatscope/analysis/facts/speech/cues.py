"""The wording that makes a value a correction, a second value, a what-if or a thing of the past.

All patterns are for lower-case text.
"""

from __future__ import annotations

import re


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?=[\w'])(?:{'|'.join(phrases)})(?!\w)")


_CHANGE_VERB = (
    r"(?:chang|mov|updat|reschedul|rais|increas|reduc|decreas|revis|postpon|upgrad|downgrad|renam|replac)(?:e|ed|ing)"
    r"|(?:switch|push|bump|shift|lower|extend|amend|adjust|redirect|reassign|shorten|rebook|delay)(?:ed|ing)?"
    r"|swap(?:ped)?|adjourned|deferred|slipped|corrected"
    r"|modify|(?:brought|bring)(?: \w+){0,3} forward|(?:go|gone|went) (?:up|down)|cut"
    r"|drop(?=(?: it| that)? to)"
)
_GONE = (
    r"(?: is| was|'s| are| were| has been| has| have| got)(?: now| just| actually| fully| already)? "
    r"(?:wrong|incorrect|an? (?:typo|mistake|error)|(?:my|our|the|an) (?:old|previous|wrong)|outdated|out\b|off\b"
    r"|no (?:longer|good)|unavailable|cancel|closed|sold out|too |full|booked|taken|sick|ill\b|away|lost|stolen"
    r"|on (?:\w+ )?(?:leave|holiday|vacation)|left|gone|expired|discontinued|void|withdrawn|dropped|pulled|broken|dead"
    r"|deprecated|retired|disconnected|replaced|had to (?:withdraw|cancel|drop|pull|leave))"
    r"| (?:no longer|left|quit|resigned|withdrew|bounce[sd]|fell through|(?:dropped|pulled|backed) out|expired|clashes"
    r"|voided|went bust|double-booked)\b"
)
"""What is said of a thing that will no longer do."""
_FROM_A_DAY = r"(?<![\w,] )(?:from|starting|as of|effective) (?:next \w+|\w+day|tomorrow|today|this \w+|\d)\w*"

MISTAKE = _any(
    r"i meant?|meant to|typos?|mis(?:typed|read|spoke|spelled|spelt|heard|counted|remembered|quoted|took)",
    r"wrong|incorrect|correction|my (?:mistake|bad|error)|(?:a|by) mistake|mixed (?:\w+ ){0,2}up|transposed|w?h?oops",
    r"(?:scratch|scrap|strike|forget|ignore|disregard) (?:that|the|what|my|it)|never ?mind|(?<!a )change of plans?",
    r"changed? (?:my|our) minds?|second thoughts?|make (?:that|it|those|them)|after all",
    r"should (?:have been|read|say)|re-?issued|no longer(?! need)|any ?more|out of date|outdated|supersedes?",
    r"(?:my|our|the|an) old|turns out|(?:'s|is) (?:actually )?spel(?:t|led)",
)
"""Says outright that something said before does not hold."""
SUCCESSION = _any(
    r"hand(?:ed|ing|s)(?: \w+){0,2} (?:over|off|on)|(?:covering|covers|standing in|filling in|stepping in)",
    r"(?:takes?|taking|taken|took) (?:\w+ )?over|successor|in (?:his|her|their) place",
)
"""One person takes the place of another."""
TURNED_DOWN = re.compile(
    r"\bbut\b.{0,40}\b(?:said no|refused|declined|rejected|denied|turned (?:\w+ )?down|n't (?:approve|allow|agree))"
    r"|\bbut\b.{0,40}(?:n't|not) (?:true|happen|approved|go ahead|possible)"
)
HOLDING = _any(r"stays?|remains?|keep(?:ing)?|stands|stick(?:ing)?|unchanged")
INSTEAD = _any(r"instead(?! of)")
DISPUTE = _any(
    r"wrong|incorrect|not (?:right|correct)|typo|mistake|out of date|outdated|(?:my|our|the|an) old|should be"
)
"""Says that the assistant has it wrong."""
OWN_MISTAKE = _any(
    r"correction|i (?:misspoke|misread|miscounted|miscalculated|misquoted|misstated|meant|was wrong|was mistaken)",
    r"my (?:mistake|error|bad)|i made (?:a|an) (?:mistake|error)|i (?:\w+ ){1,4}(?:wrong|incorrect(?:ly)?)",
    r"correct (?:myself|my \w+|what i|something)|the correct(?:ed)? \w+(?: \w+)? (?:is|should)",
    r"(?:is|are|it's) actually|scratch that|i mixed|let me re(?:do|check|calculate|count) that",
    r"my (?:first|earlier|previous|last) \w+ was (?:off|wrong|incorrect)",
    r"i (?:gave|told|quoted) you",
    r"you(?:'re| are) (?:\w+ )?right|(?:looked|looking|checked) again|(?:double-|re-?)checked",
)
OWN_MISTAKE_HINTS = (
    " mis",
    "correct",
    "meant",
    "wrong",
    "my error",
    "my bad",
    "an error",
    "actually",
    "scratch",
    "mixed",
    "let me re",
    "was off",
    "right",
    " again",
    "checked",
    "gave you",
    "told you",
    "quoted you",
)
"""Each phrase of `OWN_MISTAKE` holds one of these, which are far quicker to look for."""

CHANGE = _any(
    _CHANGE_VERB,
    _FROM_A_DAY,
    r"actually|in fact|rather|sorry|apologies|wait|stop|hold on|hang on|update|slipped|from now on|going forward",
    r"(?:is|are|it's|'re|'m|be) now|(?<!right )(?<!for )now(?=[.!,;]|$)",
    r"(?<!a )new|correct (?!\?)\w+|right one|should be|back to",
    r"put it back|takes? over|taking over|dropped (?:out|to)|pulled out|fell through|(?:down|up) to(?= \W?\d)",
    r"only need|just heard|(?:double-?|re-?|just )(?:checked|counted|measured)|came back|revised|better|bounce[sd]",
)
CHANGE_VERB = _any(_CHANGE_VERB)
ANNOUNCING = _any(
    _FROM_A_DAY,
    r"(?:is|are|'s|'re|we|they|it) now|(?<!right )(?<!for )now(?=[.!,;]|$)|from (?:now on|today)|going forward",
    r"effective|as of|update(?=:)|announced|(?:just|have|'ve) heard|told (?:me|us)",
    rf"(?:ha(?:s|ve)|'ve|'s|was|were|got)(?: just| been| now)* (?:{_CHANGE_VERB}|set|dropped|halved|doubled)",
    r"new \w+(?: \w+)? (?:is|are)|went (?:up|down)|changed|moved|raised|lowered|out of date|outdated|no longer",
)
"""Reports that something has changed, as opposed to asking for a change."""
NEW_RULE = _any(r"(?:new|updated|revised) (?:instruction|rule|policy|guidance|limit)s?|until further notice|override")
DENIAL = re.compile(
    r"\W*(?:(?:oh|ah|um|hmm|well|sorry)\W+)?(?:no(?! problem| worries)|nope|nah|negative|not (?:quite|really|exactly)"
    r"|that's not)\b"
)
ASSENT = re.compile(
    r"\W*(?:(?:oh|ah|um|okay|ok)\W+)?(?:yes|yeah|yep|yup|sure|correct|right|exactly|perfect|great"
    r"|that(?:'s| is) (?:right|correct))\b"
)
ADDITION = _any(
    r"(?<=\w )also|as well|too(?=[.!,?;]|$| please)|in addition|additional(?:ly)?|another (?!time|day|date)\w+",
    r"second (?!thought)\w+|extra|separate(?:ly)?|(?:his|her|their|my|our|the) other|backup|alternate|secondary",
    r"add|adding|plus|cc|copy|(?<=  )more|both|either|each|respectively|the rest|remaining|of (?:them|those|these)",
    r"a new (?!address|number|e-?mail|phone|date|time)\w+",
)
ALSO = _any(r"also|as well|too(?=[.!,?;]|$)|in addition|second|next one|compare|both|a new (?!search)\w+")
ANOTHER = _any(r"(?:another|the other|a new|a second) (?!time|day|date|address|number|e-?mail|phone|thought)\w+")
BOUND = re.compile(r"\b(?:under|over|within|after|before|below|above|at (?:least|most)|up to|than|\d+ (?:to|or)) $")
AS_WELL = _any(r"as well(?! as)|too(?=[.!,?;]|$| please)|one more|next (?:is|up)|another thing|by the way|separately")
NEXT_TOPIC = re.compile(r"(?:^|[.!?] )(?:now|next|and|then|also|as for|on to),? (?:for |about )?(?:the|my|our) (\w+)")
QUALIFIED = re.compile(r"\W*(?:with(?:out)?|including|excluding|after|before|plus|on \w+days|at weekends)\b")
"""Opens a sentence about a special case, as in "with tax it is 120"."""
DONE = _any(r"paid|spent|bought|received|ordered|charged|earned|owe")
NEW_ORDER = re.compile(r"\W*(?:(?:please|and|can you|could you) )*([a-z]+) (?:me|us|them|him|her)\b")
NUMBERED = re.compile(r"\b([a-z]{3,}) #?(\d+)\b(?![.,:]\d)")
FALLBACK = re.compile(r"\W*(?:or|failing that|otherwise|alternatively|at worst)\b(?! rather| no\b| actually)")
SO_FAR = _any(r"so far|to date|remaining|used|spent")
FOR_SOMEONE = re.compile(r"\W*for (?:the |my |our )?([a-z]+)")
KEEPING = _any(
    r"keep|keeps|stays?|remains?|still|unchanged|same|leave(?! (?:at|on|by|for|from)\b)",
    r"as (?:is|it is|before|planned)|is fine",
)
SUPPOSING = _any(
    r"what if|(?<!er )(?<!best )(?<!great )(?<!good )"
    r"if (?!possible|you (?:can|could|would|don't mind|please)|(?:that|it)(?:'s| is) (?:ok|poss|fine|al))\w+",
    r"suppos(?:e|ing)|hypothetical(?:ly)?|imagine|in case|curious|curiosity|for (?:comparison|reference|example)",
    r"(?:how much|what|how long|how many)(?: \w+){0,3} would|would (?:it|that) (?:cost|be (?:cheaper|more|less))",
    r"would (?:it|that) (?:change|affect|matter)|(?:may|could) be \w+ing",
    r"might|may (?:need|want|have)|thinking (?:of|about)|considering|wondering|not sure|whether|compared?|versus",
    r"a chance|(?<!n't )possibly|unless|some ?day|eventually|next year|e\.g",
)
NOT_YET = re.compile(
    r"(?:don't|do not) (?:change|touch|update|switch|book|move) (?:anything|it yet|that yet)|just asking"
)
ENQUIRY = re.compile(
    r"\W*(?:(?:and|so|but|wait|also|sorry|actually|hmm|ok|okay)\W+)*"
    r"(?:is (?!there|it possible)|are (?!there|you able)|was|were|did|does|has|why|when|where|who|which|how (?!about)"
    r"|what(?! about)|isn't|wasn't|didn't|will (?!you))\b"
)
PROPOSING = _any(r"possible|available|free|ok|okay|doable|work|(?:can|could) (?:we|you|i) do|(?:how|what) about")
FORBIDDING = _any(r"don't|do not|never|no need to|won't")
_BYGONE = r"used to|previous(?:ly)?|former(?:ly)?|earlier|original(?:ly)?|initial(?:ly)?|old|prior|ago|already"
BYGONE = _any(_BYGONE, r"last (?:time|year|month|week)")
PAST = _any(_BYGONE, r"last (?:time|year|month|week)|was(?! born)|were|had")
_CONTRAST = _any(
    _CHANGE_VERB,
    r"instead|rather than|not|no longer|\w+n't|removed?|cancel\w*|ignor\w+|disregard\w*|discard\w*|supersed\w+",
    r"nothing|never|delet\w+|releas(?:ed|ing)|dropp\w+|cleared|void\w*|unsubscrib\w+|scrapp\w+|withdr\w+|freed",
    r"typo|wrong|refund\w*|exchang\w+|differen\w+|unavailable|sorry|unable|but|however|although|keep|if|or|back",
    r"before(?= (?:the|your?|we|i|it|that|this)\b|[^ ]|$)",
)
_CHANGED_TO = re.compile(rf"\b(?:{_CHANGE_VERB})\b((?:(?! from | back )[^,;]){{0,60}}) to(?: the)?[ :\"'*`]*$")


def discusses(lead: str, tail: str) -> bool:
    """The value between these is being talked about, not used. "I have changed it to" does use it."""
    wording = _CHANGED_TO.sub(r"\1", lead) + " " + tail
    return bool(_CONTRAST.search(wording) or PAST.search(wording))


REJECTED_BEFORE = re.compile(
    r"\b(?=[\w'])(?:not|(?<=n)'t(?: \w+){0,2}|instead of|rather than|no longer(?: \w+)?|in place of|never ?mind"
    r"|(?:forget|scrap|scratch|strike|drop(?!(?: it| that)? to)|ignore|disregard|replac(?:e|es|ing)|swap"
    r"|supersedes)(?: about| out)?"
    r"|(?:i|we) (?:said|typed|wrote|gave you|told you|put)|tak(?:es?|ing) over from|(?:moved out|left)(?: of)?"
    r"|(?:up|down) from|old \w+(?: \w+)?,?)"
    r"(?: (?:the|to|at|on|for|in|from|with|a|an|my|our|it|be|use))* [\"'(*`]*$"
)
REJECTED_AFTER = re.compile(
    rf"(?: \w+){{0,2}}?[\"')*`]*(?:{_GONE}|(?: is| was|'s| are) not\b| (?:\w+n't(?! be\b)|cannot)\b)"
    r"|, (?:no|sorry|i mean|wait|or rather)\b"
)
SETBACK = re.compile(_GONE)
MOVED_FROM = re.compile(rf"\b(?:{_CHANGE_VERB})\b(?:(?P<object>(?: [\w'#-]+){{0,6}}) from)?(?: the| my)? [\"'*`]*$")
TO_BE_CHANGED = re.compile(r"\b(?:change|update|modify|exchange|return|cancel|upgrade) (?:the|my|our) $")
MOVED_TO = re.compile(r"(?: \w+){0,2}[\"'*`]* (?:to|with|for|->|→) ")
JOURNEY = _any(r"flights?|trip|tickets?|train|bus|route|transfer|reservation|booking|leg|money|funds")
DIRECTED = re.compile(
    rf"(?:\b(?:{_CHANGE_VERB}|set|send|ship|deliver|put)\b.{{0,40}}\b(?:to|for|until)"
    r"|\b(?:make (?:that|it|those|them)(?: for)?|meant?|(?:should|must|(?:has|have|needs?|ought) to) (?:be|read|say)"
    r"|use|try|(?:go|going|stick) with|(?:give|hand|pass|assign) (?:it|that|them) to|(?:decided|settled) on|opt for"
    r"|let's (?:do|say|have|take)|rather have|prefer|it(?:'s| is)(?: actually| really)?|now|actually|comes to"
    r"|put (?:it|that|them) on|more like|closer to|nearer"
    r"|(?:right|correct|real|new) \w+(?: \w+)? is))(?: the)?(?: one ending(?: in)?)? [\"'*`]*$"
)
STANDS_AT = re.compile(r"^\W*$|(?:'re|'s|'m|are|is|be)(?: now| only| down| up)?(?: at| in| to)? $")
SET_AGAINST = re.compile(
    r"(?: \w+)?,? (?:instead|not|rather|(?:would be|is|works?|suits? \w+) better|it is(?= ?[.!,]))\b"
    r"|,? (?:so|and) (?:let's |we'll )?(?:go with|use|take|do) that\b"
)
REVERT = _any(
    r"(?:go|(?:change|switch|put|move|set)(?: \w+){0,4}) back(?! to (?:you|me|work)| by| an?\b)|revert|undo th\w+",
    r"(?:keep|use|stick (?:with|to)|go with|back to) (?:the|my|our) (?:original|first|earlier|previous|old)",
    r"leave it (?:as|where) it was",
)

RECAP = _any(
    r"confirm\w*|verify|(?:correct|right|okay|ok|alright)\s*\?|is (?:that|this|it) (?:correct|right|ok|okay|all right)",
    r"double[- ]check|(?:make|be) (?:sure|certain)|clarify|to be clear|summar\w+|recap|review",
    r"you(?:'d| would)? (?:want|like|wish|need)(?! me to (?:help|look))(?<!would you like)|you(?:'re| are|'ll| will)",
    r"i(?:'ll| will) (?:book|reserve|send|schedule|order|ship|get|set|use)",
)
OFFER = _any(r"found|options?|available|how about|what about|there (?:is|are)|recommend|suggest")
REFUSAL = _any(
    r"(?:can(?:'t|not)|could(?:n't| not)|unable to|not able to|(?:was|is|am|are)n't able to)(?! (?:find|see|wait))",
    r"not (?:possible|allowed|permitted|available|eligible)|(?:is|are)n't (?:possible|allowed|available)|unavailable",
    r"(?:not|\w+n't)(?: been)? (?:approved|accepted|authori[sz]ed)",
    r"can only|too late|declined|denied|rejected|failed|unsuccessful|no availability|fully booked",
    r"did(?:n't| not) (?:go|work)",
)
REGRET = _any(
    r"sorry|unfortunately|apolog\w+|afraid|regret\w*|sadly", r"only ha(?:s|ve)|instead\?|would that (?:be|work)"
)
LOOKING_BACK = _any(r"original|previous|old|before|cancell?ed|removed|replaced|exchanged|history")
"""Above a list, it makes the whole list an account of the past."""
ASKING = _any(r"what|which|when|where|who|how|would you|do you|can i|shall i|any\w*|or|else|help")
ASKING_FOR = re.compile(
    r"\b(?:what(?! else)|which|when|where|who|how (?:many|much|long)|do you have an?|and (?:the|your))\b[^.?!]*\?"
    r"|\b(?:provide|tell me|let me know (?:the|your|wh)|give me|specify|please (?:send|share))"
)
