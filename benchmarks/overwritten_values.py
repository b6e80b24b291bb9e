"""Asks a real model for a value that was overwritten several times, with and without a trim.

    python benchmarks/overwritten_values.py [--trim POLICY]... [--seed N] [--replies FILE]

It needs the `local` extra, and downloads the model on first use. Decoding is greedy, so a run repeats exactly.
"""

import argparse
import json
import random
import re
from collections import Counter
from functools import cache
from math import comb
from pathlib import Path
from typing import NamedTuple

import bloatscope

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONVERSATIONS = 48
REPLY_TOKENS = 24
SUBJECTS = {
    "delivery city": ["Leeds", "York", "Bristol", "Derby", "Exeter", "Glasgow", "Cardiff", "Oxford"],
    "meeting room": ["B12", "C47", "A03", "D58", "E21", "F96", "G34", "H75"],
    "appointment day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
    "budget": ["$350", "$420", "$575", "$610", "$780", "$890", "$940"],
    "contact email": ["ana@oak.example", "ben@elm.example", "cy@fir.example", "di@ash.example", "ed@yew.example"],
    "paint colour": ["green", "yellow", "purple", "orange", "grey", "blue", "white"],
    "pickup time": ["9:15", "10:30", "11:45", "14:20", "15:05", "16:40"],
    "seat": ["14A", "22C", "31F", "18D", "27B", "35E"],
}
CHANGES = [
    "Actually, change the {subject} to {value}.",
    "Sorry, make the {subject} {value} instead.",
    "Correction: my {subject} is {value}.",
    "Please update my {subject} to {value}.",
    "My {subject} is now {value}.",
]
ACKNOWLEDGEMENTS = ["Noted.", "Okay.", "Got it, your {subject} is {value}.", "Of course."]
ASIDES = [
    ("Will I get a receipt?", "Yes, by post."),
    ("Can I cancel later?", "Yes, at no cost."),
    ("Are you open all year?", "Yes, we are."),
]


class Conversation(NamedTuple):
    channel: str
    """Who overwrites the value: the user, or a tool's results."""
    messages: list
    old: list
    current: str


def write_conversation(chance, subject, channel):
    values = chance.sample(SUBJECTS[subject], chance.choice([3, 4, 5]))
    messages = [{"role": "system", "content": "You are a booking assistant. Answer in one short sentence."}]

    def add_turn(asked, answered):
        messages.extend([{"role": "user", "content": asked}, {"role": "assistant", "content": answered}])

    for number, value in enumerate(values):
        if channel == "user":
            said = chance.choice(CHANGES) if number else "My {subject} is {value}."
            add_turn(*(text.format(subject=subject, value=value) for text in (said, chance.choice(ACKNOWLEDGEMENTS))))
            continue
        add_turn("Check booking BK-7 again." if number else "Look up booking BK-7.", "Looking it up.")
        function = {"name": "get_booking", "arguments": '{"booking_id": "BK-7"}'}
        messages[-1]["tool_calls"] = [{"id": f"c{number}", "type": "function", "function": function}]
        record = json.dumps({"booking_id": "BK-7", subject.replace(" ", "_"): value})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": record})
        messages.append({"role": "assistant", "content": "I have the booking."})
    for aside in chance.sample(ASIDES, 2):
        add_turn(*aside)
    messages.append({"role": "user", "content": f"What is my {subject}?"})
    return Conversation(channel, messages, values[:-1], values[-1])


def write_conversations(seed):
    chance, subjects = random.Random(seed), list(SUBJECTS)
    return [
        write_conversation(chance, subjects[number % len(subjects)], "tool" if number % 3 == 2 else "user")
        for number in range(CONVERSATIONS)
    ]


@cache
def load_model():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")


def generate(messages):
    tokenizer, model = load_model()
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    tokens = model.generate(**prompt, max_new_tokens=REPLY_TOKENS, do_sample=False)
    return tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)


def grade(conversation, reply):
    """A good reply gives the current value and none of the old ones."""

    def is_named(value):
        return bool(re.search(rf"(?<!\w){re.escape(value.lstrip('$'))}(?!\w)", reply, re.IGNORECASE))

    return "stale" if any(map(is_named, conversation.old)) else "good" if is_named(conversation.current) else "other"


def sign_test(fixed, broken):
    return min(1, 2 * sum(comb(fixed + broken, k) for k in range(min(fixed, broken) + 1)) / 2 ** (fixed + broken))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trim", action="append", help="Repeat it. Default: drop-superseded.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replies", type=Path, help="A JSON file that keeps the replies, so that none is made twice.")
    options = parser.parse_args()
    replies = json.loads(options.replies.read_text()) if options.replies and options.replies.exists() else {}

    def ask(messages):
        if (key := json.dumps(messages)) not in replies:
            replies[key] = generate(messages)
            if options.replies:
                options.replies.write_text(json.dumps(replies))
        return replies[key]

    conversations = write_conversations(options.seed)
    untrimmed = [grade(one, ask(one.messages)) for one in conversations]
    print("| Input | Changed | Good | From the user | From tools | Stale | Other | Fixed | Broken | Sign test |")
    print("|---|---|---|---|---|---|---|---|---|---|")
    channels = Counter(one.channel for one in conversations)
    for policy in [None, *(options.trim or ["drop-superseded"])]:
        requests = [{"model": MODEL, "messages": one.messages} for one in conversations]
        inputs = [(bloatscope.trim(request, policy) if policy else request)["messages"] for request in requests]
        grades = [grade(one, ask(messages)) for one, messages in zip(conversations, inputs, strict=True)]
        good = Counter(one.channel for one, mark in zip(conversations, grades, strict=True) if mark == "good")
        moves = Counter((old == "good", new == "good") for old, new in zip(untrimmed, grades, strict=True))
        fixed, broken = moves[False, True], moves[True, False]
        cells = [
            f"`{policy}`" if policy else "Untrimmed",
            sum(messages != one.messages for one, messages in zip(conversations, inputs, strict=True)),
            f"{good.total()} of {len(grades)}",
            *(f"{good[channel]} of {channels[channel]}" for channel in ("user", "tool")),
            *(grades.count("stale"), grades.count("other"), fixed, broken, f"p = {sign_test(fixed, broken):.2g}"),
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
