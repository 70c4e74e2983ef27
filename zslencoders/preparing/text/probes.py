"""Sentences on which a prepared text encoder is compared with the model that it came from."""

# Quantising learns the usual size of each channel from these.
EXAMPLES = (
    "Hello",
    "garden tools",
    "Can you tell me when the next train to the coast leaves?",
    "i ordered 2 chairs on 14/03 and only one came, order #58213!!",
    "The committee postponed its vote after three members questioned the cost of the new bridge.",
    "Preheat the oven, whisk the eggs with the sugar, and fold in the flour a little at a time.",
    "This was the dullest film I have sat through in years, though the music was lovely.",
    "TypeError: cannot read property 'length' of undefined (see https://example.com/docs?page=2)",
    "The patient reported a dry cough and a mild fever; an X-ray showed nothing unusual.",
    "Mi hermana vive cerca del mar y trabaja en una panadería.",
    "Die Lieferung kam zu spät, und das Paket war beschädigt.",
    "Завтра утром будет сильный дождь. 明天早上会下大雨。",
)
CHECKS = (
    "no",
    "mountain bicycle",
    "How do I change the address on my account?",
    "My laptop makes a loud noise and then switches itself off.",
    "play something quiet in the kitchen",
    "Shares fell 4.5% on Tuesday after the company cut its forecast for the year.",
    "What a goal! I can't believe they won in the last minute :)",
    "Glaciers carve deep valleys as they creep downhill, and leave ridges of rock behind when they melt.",
    "The tenant shall give the owner thirty days' written notice before leaving the premises.",
    "Please cancel my booking.",
    "Je voudrais réserver une table pour quatre personnes.",
    "A cat asleep on a windowsill",
)
