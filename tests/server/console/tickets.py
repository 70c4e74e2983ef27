"""A small help desk. Some of its unlabelled tickets are about a topic that has no class."""

from tests.server import data, raw

TRAIN = {
    "billing": [
        "I was charged twice this month",
        "The invoice has the wrong amount",
        "Why is there an extra fee on my bill?",
        "You took more money than we agreed",
        "My card was billed after I cancelled",
        "Please send me a corrected invoice",
    ],
    "delivery": [
        "My parcel has not arrived",
        "The courier left my package at the wrong house",
        "Where is my order? It is a week late",
        "Tracking says delivered but nothing came",
        "Can you ship it to another address?",
        "The box is stuck at the depot",
    ],
    "login": [
        "I forgot my password",
        "My account is locked",
        "The sign-in code never works",
        "I cannot log in on my new phone",
        "The reset link has expired",
        "It says my username is unknown",
    ],
}
MISLABELLED = "I cannot sign in with my password"
TEST = {
    "billing": ["There is a charge that I do not know", "My bill is too high", MISLABELLED],
    "delivery": ["The package is late again", "When will the courier come?"],
    "login": ["Please unlock my account", "My password is refused"],
}
UNLABELLED = [f"{text} {ending}" for texts in TRAIN.values() for text in texts for ending in ("today", "again")]
JOBS = [
    f"{question} {job}?"
    for question in ("Do you have a vacancy for a", "How do I apply for a vacancy as a", "Is there a vacancy for a")
    for job in ("cook", "designer", "nurse", "teacher")
]


def rows_of(by_class):
    return [text for texts in by_class.values() for text in texts], [key for key in by_class for _ in by_class[key]]


def live(server):
    name, client = data.new_name(), server.client
    client.create_classifier(name, encoder=raw.text_encoder(server), guarded=True)
    client.register_classes(name, raw.TOPICS)
    client.upload_texts(name, *rows_of(TRAIN))
    client.upload_texts(name, *rows_of(TEST), split="test")
    client.upload_texts(name, UNLABELLED + JOBS)
    server.train(name)
    return name


def labels(client, name):
    return {sample.text: sample.label for sample in client.list_samples(name, with_content=True)}
