"""Short ways to ask which facts a conversation holds."""

from tests.support.runs import analysed, assistant, user


def found(*messages, **transcript):
    """The analysis of these messages, with a last reply so that all of them are sent."""
    ending = [] if messages[-1]["role"] == "assistant" else [assistant("Done.")]
    opening = [user("Hello.")] if messages[0]["role"] == "assistant" else []
    return analysed([*opening, *messages, *ending], **transcript)


def changes(*messages, **transcript):
    """Key, old and new of each fact that holds at the end."""
    return [(fact.key, fact.old, fact.new) for fact in found(*messages, **transcript).facts if not fact.until_call]


def marked(analysis, marks):
    return [analysis.run.blocks[mark.position].text[mark.start : mark.end] for mark in marks]
