"""From what a data file stores to what its table declares today.

Files outlive renames, dropped and added fields and widened types, at any depth of nesting.
"""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.lake.schema import field_id, physical_name

Conversion = Callable[[pa.Array], pa.Array]


def match_fields(wanted: Sequence[pa.Field], stored: Sequence[pa.Field]) -> list[int | None]:
    """For each wanted field its position among the stored ones, or None if it came later."""
    by_name = {field.name: position for position, field in enumerate(stored)}
    by_folded_name = {name.casefold(): position for name, position in by_name.items()}
    by_id = {
        field.metadata[b"PARQUET:field_id"].decode(): position
        for position, field in enumerate(stored)
        if field.metadata and b"PARQUET:field_id" in field.metadata
    }

    def position_of(field: pa.Field) -> int | None:
        if by_id and field_id(field) is not None:
            return by_id.get(field_id(field))
        name = physical_name(field)
        return by_name.get(name, by_folded_name.get(name.casefold()))

    return [position_of(field) for field in wanted]


def conversion(stored: pa.DataType, wanted: pa.DataType) -> Conversion | None:
    """How to turn stored values into wanted ones, or None if they need no change."""
    if pa.types.is_null(wanted) or pa.types.is_null(stored):
        return lambda values: pa.nulls(len(values), wanted)
    if isinstance(stored, pa.BaseExtensionType):
        convert = conversion(stored.storage_type, wanted)
        return lambda values: apply(convert, values.storage)
    if pa.types.is_struct(wanted) and pa.types.is_struct(stored):
        return _struct_conversion(stored, wanted)
    if pa.types.is_map(wanted) and pa.types.is_map(stored):
        return _map_conversion(stored, wanted)
    if pa.types.is_list(wanted) and hasattr(stored, "value_field"):
        return _list_conversion(stored, wanted)
    if stored == wanted:
        return None
    if pa.types.is_integer(stored) and pa.types.is_decimal(wanted):
        # Arrow casts an integer only to a decimal that has room for the widest of its type.
        return lambda values: values.cast(pa.decimal128(38, 0)).cast(wanted)
    options = pc.CastOptions(wanted, allow_time_truncate=True)
    return lambda values: pc.cast(values, options=options)


def apply(convert: Conversion | None, values: pa.Array) -> pa.Array:
    return values if convert is None else convert(values)


def _struct_conversion(stored: pa.StructType, wanted: pa.StructType) -> Conversion | None:
    if wanted.names == ["metadata", "value"] and "typed_value" in stored.names:
        raise ValueError("it holds shredded variants, which are not supported")
    positions = match_fields(wanted.fields, stored.fields)
    conversions = [
        None if position is None else conversion(stored.field(position).type, field.type)
        for position, field in zip(positions, wanted.fields, strict=True)
    ]
    if stored == wanted and positions == list(range(len(positions))) and not any(conversions):
        return None

    def convert(structs: pa.StructArray) -> pa.Array:
        members = [
            pa.nulls(len(structs), field.type)
            if position is None
            else apply(convert_member, structs.field(position))
            for position, convert_member, field in zip(
                positions, conversions, wanted.fields, strict=True
            )
        ]
        return pa.StructArray.from_arrays(members, fields=wanted.fields, mask=structs.is_null())

    return convert


def _list_conversion(stored: pa.DataType, wanted: pa.ListType) -> Conversion | None:
    convert_element = conversion(stored.value_type, wanted.value_type)
    if stored == wanted and convert_element is None:
        return None

    def convert(lists: pa.Array) -> pa.Array:
        lists = lists.cast(pa.list_(stored.value_field))
        elements = apply(convert_element, lists.values)
        return pa.Array.from_buffers(
            wanted, len(lists), lists.buffers()[:2], offset=lists.offset, children=[elements]
        )

    return convert


def _map_conversion(stored: pa.MapType, wanted: pa.MapType) -> Conversion | None:
    convert_key = conversion(stored.key_type, wanted.key_type)
    convert_item = conversion(stored.item_type, wanted.item_type)
    if stored == wanted and convert_key is None and convert_item is None:
        return None

    def convert(maps: pa.MapArray) -> pa.Array:
        entries = pa.StructArray.from_arrays(
            [apply(convert_key, maps.keys), apply(convert_item, maps.items)],
            fields=[wanted.key_field, wanted.item_field],
        )
        return pa.Array.from_buffers(
            wanted, len(maps), maps.buffers()[:2], offset=maps.offset, children=[entries]
        )

    return convert
