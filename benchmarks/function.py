"""What `map` and the pool run. It is alone here, so that a process which loads it does not load the benchmarks."""


def described(number: int) -> dict[str, object]:
    return {"number": number, "square": number * number, "label": "tea"}
