import asyncio
from concurrent.futures import ThreadPoolExecutor, wait

from zslserver.serving.scoring.turns import Turns


def take_one(turns):
    with turns.taking_one():
        return "taken"


def test_a_change_keeps_one_core_until_it_ends():
    turns = Turns(cores=2)
    with ThreadPoolExecutor(1) as pool, turns.taking_one():
        with turns.leaving_a_core(), turns.leaving_a_core():
            second = pool.submit(take_one, turns)
            assert not wait([second], 0.1).done
        assert second.result(60) == "taken"


def test_the_only_core_is_never_kept_and_an_event_loop_never_waits():
    async def on_a_loop():
        return take_one(turns)

    turns = Turns(cores=1)
    with turns.leaving_a_core(), turns.taking_one():
        assert asyncio.run(on_a_loop()) == "taken"
