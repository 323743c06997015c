import asyncio

from streamrec.errors import Unavailable
from streamrec.serving.http.gathering import Gathering


def test_each_gets_her_own_answer_from_one_call_for_each_query():
    calls = []

    def answer_all(query, users):
        calls.append((query, users))
        if query == "lost":
            raise Unavailable(query)
        return [f"{query} for {user}" for user in users]

    async def ask():
        gathering = Gathering(answer_all)
        gathering.answer("a", "gone").cancel()
        asked = [("a", "ana"), ("lost", "ana"), ("b", "ben"), ("a", "cy"), ("lost", "cy")]
        first = await asyncio.gather(
            *(gathering.answer(*each) for each in asked), return_exceptions=True
        )
        return [*map(str, first), await gathering.answer("a", "ana")]

    assert asyncio.run(ask()) == ["a for ana", "lost", "b for ben", "a for cy", "lost", "a for ana"]
    assert calls == [("a", ["ana", "cy"]), ("lost", ["ana", "cy"]), ("b", ["ben"]), ("a", ["ana"])]
