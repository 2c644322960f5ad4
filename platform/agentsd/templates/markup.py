"""The `fromxml` filter."""

from collections.abc import Collection
from xml.parsers import expat

from agentsd.contracts.values import MAX_DEPTH, Json, JsonObject


def from_xml(text: str, lists: Collection[str] = ()) -> JsonObject:
    """Elements by their local names. One that repeats, or is named in `lists`, is a list."""
    listed = {lists} if isinstance(lists, str) else set(lists)
    open_elements: list[tuple[JsonObject, list[str]]] = [({}, [])]

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > MAX_DEPTH:
            raise ValueError(f"the XML is nested more than {MAX_DEPTH} deep")
        open_elements.append(({f"@{_local(key)}": value for key, value in attributes.items()}, []))

    def end(name: str) -> None:
        fields, pieces = open_elements.pop()
        content = "".join(pieces).strip()
        value: Json = fields | {"#text": content} if fields and content else fields or content
        siblings, name = open_elements[-1][0], _local(name)
        if name not in siblings:
            siblings[name] = [value] if name in listed else value
        elif isinstance(siblings[name], list):
            siblings[name].append(value)
        else:
            siblings[name] = [siblings[name], value]

    def refuse_declarations(name: str, system: str | None, public: str | None, has_declarations: int) -> None:
        if has_declarations:  # entities and default attributes could make a small text large
            raise ValueError("XML whose DOCTYPE declares anything is not read")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda piece: open_elements[-1][1].append(piece)
    parser.StartDoctypeDeclHandler = refuse_declarations
    try:
        parser.Parse(text.lstrip("\ufeff \t\r\n"), True)
    except expat.ExpatError as error:
        raise ValueError(f"this is not XML: {error}") from None
    return open_elements[0][0]


def _local(name: str) -> str:
    return name.rpartition(" ")[2]
