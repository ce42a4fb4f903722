"""Write examples/tickets.csv: simulated requests to a bank's support desk."""

import json
import random
from pathlib import Path

import polars as pl

PHRASES = {
    "billing": [
        "I was charged twice",
        "the invoice is wrong",
        "please refund the fee",
        "there is a payment that I did not make",
        "why is my bill so high",
    ],
    "card": [
        "my card was stolen",
        "the card is declined in shops",
        "I need a new card",
        "the cash machine kept my card",
        "contactless has stopped working",
    ],
    "login": [
        "I forgot my password",
        "my account is locked",
        "the security code never arrives",
        "I cannot sign in on my new phone",
        "the app keeps logging me out",
    ],
}
OPENINGS = ["Hello,", "Hi,", "Good morning,", "Sorry, but", "Help!", "Since Monday", "Once again"]
ENDINGS = ["Thanks.", "Please help.", "What can I do?", "It is urgent!", "Call me.", "Any news?"]

rng = random.Random(0)


def ticket() -> dict[str, str]:
    """A fifth of the tickets raise two topics. Either may be the queue, so some doubt remains."""
    topics = rng.sample(list(PHRASES), 2 if rng.random() < 0.2 else 1)
    request = " and ".join(rng.choice(PHRASES[topic]) for topic in topics)
    return {
        "text": f"{rng.choice(OPENINGS)} {request}. {rng.choice(ENDINGS)}",
        "queue": rng.choice(topics),
        "topics": json.dumps(sorted(topics)),
    }


if __name__ == "__main__":
    path = Path(__file__).parents[1] / "examples" / "tickets.csv"
    pl.DataFrame([ticket() for _ in range(300)]).write_csv(path)
