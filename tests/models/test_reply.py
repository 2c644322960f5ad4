from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.models.reply import Assembly

PIECES = st.lists(st.text(max_size=4), max_size=4)


def assembled(*choices):
    assembly = Assembly()
    for choice in choices:
        assembly.add({"choices": [choice]})
    return assembly.message([])


@settings(derandomize=True, deadline=None)
@given(PIECES, st.lists(PIECES, max_size=3), st.sampled_from(["counted", "always zero", "absent"]))
def test_a_stream_gives_the_same_message_however_it_is_cut_and_indexed(content, calls, indexes):
    deltas = [{"content": piece} for piece in content]
    whole = {"content": "".join(content), "tool_calls": []}
    for number, arguments in enumerate(calls):
        index = {"counted": number, "always zero": 0, "absent": None}[indexes]
        deltas.append({"tool_calls": [{"index": index, "id": f"c{number}", "function": {"name": "f"}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in arguments]
        whole["tool_calls"].append({"id": f"c{number}", "function": {"name": "f", "arguments": "".join(arguments)}})
    assert assembled(*({"delta": delta} for delta in deltas)) == assembled({"message": whole})


def test_a_character_split_between_chunks_is_joined():
    assert assembled({"delta": {"content": "\ud83d"}}, {"delta": {"content": "\ude00"}})["content"] == "😀"


def test_arguments_given_as_an_object_become_text():
    message = assembled({"message": {"tool_calls": [{"function": {"name": "f", "arguments": {"a": 1}}}]}})
    assert message["tool_calls"][0]["function"]["arguments"] == '{"a":1}'
