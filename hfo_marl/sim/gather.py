"""Moves data between arrays, which hold one match after another, and `Lanes`, which hold several side by side.

A *group* is a tuple of LANES matches' indices. Nothing here checks bounds or takes negative indices.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from hfo_marl.sim.lanes import LANES, LanesType

BLOCK = 4 * LANES  # matches that go through each stage of a cycle together, and stay in the cache meanwhile

MatchGroup: TypeAlias = tuple[int, ...]  # one match for each lane
Records: TypeAlias = Any  # one record for each lane; a field reads as Lanes, whatever its type

_GROUP, _LANES = types.UniTuple(types.int64, LANES), LanesType(LANES)
_INT32, _INT64, _BYTES = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _RecordsType(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"Records({record})")

    @property
    def mangling_args(self) -> tuple:
        return "Records", (self.record,)


@register_model(_RecordsType)
class _RecordsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.ArrayType(_BYTES, LANES))


@infer_getattr
class _Fields(AttributeTemplate):
    key = _RecordsType

    def generic_resolve(self, records: Any, name: str) -> Any:
        field = records.record.typeof(name)
        return types.UniTuple(_LANES, field.nitems) if isinstance(field, types.NestedArray) else _LANES


@lower_getattr_generic(_RecordsType)
def _read_field(context: Any, builder: Any, records: Any, addresses: Any, name: str) -> Any:
    def read(kind: Any, offset: int) -> Any:
        stored = context.get_data_type(kind)
        vector = ir.VectorType(stored, LANES)(ir.Undefined)
        for lane in range(LANES):
            address = builder.gep(builder.extract_value(addresses, lane), [_INT64(offset)])
            value = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
            vector = builder.insert_element(vector, value, _INT32(lane))
        return builder.fptrunc(vector, _VECTOR) if kind == types.float64 else builder.sitofp(vector, _VECTOR)

    field, offset = records.record.typeof(name), records.record.offset(name)
    if isinstance(field, types.NestedArray):
        items = [read(field.dtype, offset + item * field.strides[0]) for item in range(field.nitems)]
        return cgutils.pack_array(builder, items)
    return read(field, offset)


def _address(context: Any, builder: Any, kind: Any, array: Any, indices: list, element: Any) -> Any:
    """The address of array[indices], as a pointer to `element`."""
    whole = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, whole, indices)
    return builder.bitcast(pointer, element.as_pointer())


@intrinsic
def group_at(_: Any, indices: Any, start: Any) -> Any:
    """indices[start : start + LANES]. The last index fills any spare lanes, which then just repeat its work."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first = arguments
        last, group = builder.sub(context.make_array(indices)(context, builder, array).nitems, _INT64(1)), []
        for lane in range(LANES):
            place = builder.add(first, _INT64(lane))
            place = builder.select(builder.icmp_signed("<", place, last), place, last)
            group.append(builder.load(_address(context, builder, indices, array, [place], _INT64)))
        return cgutils.pack_array(builder, group)

    return _GROUP(indices, types.int64), generate


@intrinsic
def consecutive(_: Any, start: Any) -> Any:
    """The group start, start + 1, ..."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [builder.add(arguments[0], _INT64(lane)) for lane in range(LANES)])

    return _GROUP(types.int64), generate


def _gather(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    addresses = []
    for lane in range(LANES):
        indices = [builder.extract_value(arguments[1], lane), *arguments[2:]]
        if indices[-1].type == _VECTOR:
            indices[-1] = builder.fptosi(builder.extract_element(indices[-1], _INT32(lane)), _INT64)
        addresses.append(_address(context, builder, signature.args[0], arguments[0], indices, _BYTES.pointee))
    return cgutils.pack_array(builder, addresses)


@intrinsic
def gather_matches(_: Any, matches: Any, group: Any) -> Any:
    """matches[group], as Records."""
    return _RecordsType(matches.dtype)(matches, _GROUP), _gather


@intrinsic
def gather_players(_: Any, players: Any, group: Any, index: Any) -> Any:
    """players[group, index], as Records. With Lanes as the index, each match gives a player of its own."""
    return _RecordsType(players.dtype)(players, _GROUP, index if index == _LANES else types.int64), _gather


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, vector = signature.args[0], context.get_value_type(signature.return_type)
    stored = ir.VectorType(ir.HalfType(), vector.count) if array.dtype == types.uint16 else vector
    address = _address(context, builder, array, arguments[0], cgutils.unpack_tuple(builder, arguments[1]), stored)
    return builder.fpext(builder.load(address, align=2), vector)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, indices: Any, width: Any) -> Any:
    """A constant number of neighbours in a float32 array, from a tuple of indices on.

    An array of uint16 is taken for one of float16, which Numba does not have.
    """
    if not isinstance(width, types.IntegerLiteral):
        return None

    return LanesType(width.literal_value)(array, types.UniTuple(types.int64, array.ndim), width), _load


@intrinsic
def load_like(_: Any, array: Any, indices: Any, example: Any) -> Any:
    """As `load`, as many as some Lanes have."""
    return example(array, types.UniTuple(types.int64, array.ndim), example), _load


@intrinsic
def store(_: Any, array: Any, indices: Any, values: Any) -> Any:
    """The opposite of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, place = arguments[2], cgutils.unpack_tuple(builder, arguments[1])
        builder.store(vector, _address(context, builder, array, arguments[0], place, vector.type), align=4)
        return context.get_dummy_value()

    return types.void(array, types.UniTuple(types.int64, array.ndim), values), generate


def _transposed(builder: Any, vectors: list) -> list:
    """Transposes 8 x 8 numbers in the three rounds of shuffles that AVX has single instructions for."""
    rounds = (
        (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    )
    for distance, *orders in rounds:
        vectors = [
            builder.shuffle_vector(
                vectors[index & ~distance],
                vectors[index | distance],
                ir.VectorType(_INT32, LANES)(list(orders[bool(index & distance)])),
            )
            for index in range(LANES)
        ]
    return [vectors[index] for index in (0, 2, 1, 3, 4, 6, 5, 7)]


@intrinsic
def scatter(_: Any, out: Any, group: Any, table: Any) -> Any:
    """out[group, feature] = table[feature]. The rows of `out` are contiguous, float32, and at least LANES long."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, matches, rows = arguments
        width = builder.extract_value(context.make_array(out)(context, builder, array).shape, 1)
        last = builder.sub(width, _INT64(LANES))
        with cgutils.for_range_slice(builder, _INT64(0), width, _INT64(LANES)) as (start, _):
            start = builder.select(builder.icmp_signed("<", start, last), start, last)  # the last tile may overlap
            tile = [builder.load(builder.gep(rows, [builder.add(start, _INT64(row))])) for row in range(LANES)]
            for match, vector in zip(cgutils.unpack_tuple(builder, matches), _transposed(builder, tile), strict=True):
                builder.store(vector, _address(context, builder, out, array, [match, start], _VECTOR), align=4)
        return context.get_dummy_value()

    return types.void(out, _GROUP, table), generate
