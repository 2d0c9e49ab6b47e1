"""What tests/programs/dynamic.c and dynamic_cpp.cpp emit."""

SITES = [
    ("empty", {}),
    ("order", {"id": 2**64 - 1, "change": -3, "paid": True, "weight": 1.5}),
    ("order", {"customer": "Zoë 🦀", "raw": [1, 2], "key": "00112233-4455-6677-8899-aabbccddeeff",
               "reals": [0.25, -1e300]}),
    ("detail", {"n": 1}),
    ("other", {"n": 2}),
]
MADE = ("made", {"n": 7, "text": "Zoë", "list": [1, 2]})
ALL = [*SITES, *[MADE] * 17,
       ("told", {"text": "Zoë", "flag": True, "list": [1, 2], "none": ""}), ("told", {"n": -5}),
       ("detail", {}), ("other", {})]


def kinds(count):
    return [(f"kind{i}", {"n": i} if i % 2 else {"s": f"kind{i}"}) for i in [*range(count), 1]]


def pairs(rows):
    return [(row["event"], row["fields"]) for row in rows if row["provider"] == "Test-Dynamic"]
