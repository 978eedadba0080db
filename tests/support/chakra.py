"""Writes Chakra's execution traces."""

LOAD, COMPUTE, SEND, RECEIVE, COLLECTIVE = 2, 4, 5, 6, 7
ALL_REDUCE, ALL_GATHER, ALLTOALL, REDUCE_SCATTER, BARRIER = 0, 2, 6, 7, 9


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def attribute(name, value):
    """Bytes are the value's field as it is."""
    if not isinstance(value, bytes):
        value = field({bool: 27, int: 9, str: 29}[type(value)], value)
    return field(10, field(1, name) + value)


def node(number, kind, after=(), *, control=(), ms=0, name="", inputs="", **attributes):
    return b"".join(
        [
            field(1, number),
            field(2, name),
            field(3, kind),
            field(4, b"".join(map(varint, control))),
            field(5, b"".join(map(varint, after))),
            field(7, round(1e3 * ms)),
            field(8, field(1, inputs)),
            *(attribute(*each) for each in attributes.items()),
        ]
    )


def compute(number, ms, after=(), **more):
    return node(number, COMPUTE, after, ms=ms, **more)


def collective(number, size, after=(), kind=ALL_REDUCE, **more):
    return node(number, COLLECTIVE, after, comm_type=kind, comm_size=size, **more)


def send(number, size, peer, after=(), **more):
    return node(number, SEND, after, comm_size=size, comm_dst=peer, **more)


def receive(number, size, peer, after=(), **more):
    return node(number, RECEIVE, after, comm_size=size, comm_src=peer, **more)


def trace(nodes, **metadata):
    attributes = [field(2, field(1, name) + field(29, text)) for name, text in metadata.items()]
    messages = [b"".join([field(1, "0.0.4"), *attributes]), *nodes]
    return b"".join(varint(len(message)) + message for message in messages)
