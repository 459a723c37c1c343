"""SIMD intrinsics for Numba, whose auto-vectorizer is ineffective on loops as short as a vector.

A `RegisterBlock` has a few rows of float32 lanes, with one register per row. It supports + - * /
and broadcasts as NumPy does. LLVM lowers it for any CPU, so every register width runs on every
CPU, and the native width is the fastest.

A kernel takes the width as a `Lanes` argument, and is compiled once per width. Memory operands are
rows of a flat array, each identified by its offset: one integer, or a tuple for several rows.
"""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

from natmal.kernels.memory_layout import CACHE_LINE_FLOATS

type Lanes = tuple[int, ...]
type Registers = Any  # A value of type `RegisterBlock`, which exists only in compiled code.

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic
_INT32 = ir.IntType(32)


def create_lanes(lane_count: int) -> Lanes:
    """Encode a register width as the length of a tuple, which is known at compile time."""
    return (0,) * lane_count


CACHE_LINE_LANES = create_lanes(CACHE_LINE_FLOATS)


def get_native_lanes() -> Lanes:
    """Return the register width of the CPU that Numba compiles for."""
    features = config.CPU_FEATURES
    if features is None:
        features = ""
        with suppress(RuntimeError):  # LLVM cannot detect the features of some CPUs.
            features = binding.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
    return create_lanes(16 if "+avx512f" in features else 8 if "+avx" in features else 4)


class RegisterBlock(types.Type):  # type: ignore[misc]
    """The Numba type of `row_count` registers with `lane_count` float32 lanes each."""

    def __init__(self, row_count: int, lane_count: int) -> None:
        self.row_count, self.lane_count = row_count, lane_count
        super().__init__(f"RegisterBlock({row_count}, {lane_count})")


class _RegisterBlockModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, block_type: RegisterBlock) -> None:
        llvm_type = ir.ArrayType(_get_vector_type(block_type.lane_count), block_type.row_count)
        super().__init__(manager, block_type, llvm_type)


register_model(RegisterBlock)(_RegisterBlockModel)


def _get_vector_type(lane_count: int) -> Any:
    return ir.VectorType(ir.FloatType(), lane_count)


def _emit_shuffle(builder: Any, first: Any, second: Any, mask: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(mask))(list(mask)))


def _emit_splat(builder: Any, scalar: Any, lane_count: int) -> Any:
    vector = builder.insert_element(_get_vector_type(lane_count)(None), scalar, _INT32(0))
    return _emit_shuffle(builder, vector, vector, [0] * lane_count)


def _emit_call(builder: Any, name: str, return_type: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def _define_intrinsic(
    signature: Any, emit_code: Callable[..., list[Any] | None]
) -> tuple[Any, Any]:
    """Wrap `emit_code`, which receives arrays as pointers, and tuples and registers as lists."""

    def generate_code(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
        def unpack_argument(numba_type: Any, value: Any) -> Any:
            if isinstance(numba_type, types.Array):
                return context.make_array(numba_type)(context, builder, value).data
            if isinstance(numba_type, RegisterBlock | types.UniTuple):
                return cgutils.unpack_tuple(builder, value)
            return value

        rows = emit_code(builder, *map(unpack_argument, signature.args, values, strict=True))
        return context.get_dummy_value() if rows is None else cgutils.pack_array(builder, rows)

    return signature, generate_code


def _get_offsets_type(offsets: Any) -> Any:
    if isinstance(offsets, types.BaseTuple):
        return types.UniTuple(types.intp, len(offsets))
    return types.intp


def _emit_pointers(builder: Any, array: Any, offsets: Any, column: Any, pointee: Any) -> list[Any]:
    offsets = offsets if isinstance(offsets, list) else [offsets]
    rows = [builder.gep(array, [offset]) for offset in offsets]
    return [builder.bitcast(builder.gep(row, [column]), pointee.as_pointer()) for row in rows]


@intrinsic
def load(_: Any, array: Any, offsets: Any, column: Any, lanes: Any) -> Any:
    """Load one register from each row, starting at `column`."""

    def emit_code(builder: Any, array: Any, offsets: Any, column: Any, lanes: Any) -> list[Any]:
        pointers = _emit_pointers(builder, array, offsets, column, _get_vector_type(len(lanes)))
        return [builder.load(pointer, align=4) for pointer in pointers]

    return_type = RegisterBlock(getattr(offsets, "count", 1), len(lanes))
    signature = return_type(array, _get_offsets_type(offsets), types.intp, lanes)
    return _define_intrinsic(signature, emit_code)


def _define_store(is_additive: bool) -> Callable[..., Any]:
    def emit_code(builder: Any, array: Any, offsets: Any, column: Any, rows: Any) -> None:
        pointers = _emit_pointers(builder, array, offsets, column, rows[0].type)
        for pointer, row in zip(pointers, rows, strict=True):
            if is_additive:
                row = builder.fadd(builder.load(pointer, align=4), row, flags=["contract"])
            builder.store(row, pointer, align=4)

    @intrinsic
    def store_rows(_: Any, array: Any, offsets: Any, column: Any, value: Any) -> Any:
        signature = types.void(array, _get_offsets_type(offsets), types.intp, value)
        return _define_intrinsic(signature, emit_code)

    return store_rows


store = _define_store(is_additive=False)
# The rows are updated sequentially, so a repeated offset receives every addend.
add_to_rows = _define_store(is_additive=True)


@intrinsic
def prefetch(_: Any, array: Any, offsets: Any, column: Any = 0) -> Any:
    """Prefetch the cache line at `column` of each row, for writing."""

    def emit_code(builder: Any, array: Any, offsets: Any, column: Any) -> None:
        hints = _INT32(1), _INT32(3), _INT32(1)  # Write access, highest locality, data cache.
        for pointer in _emit_pointers(builder, array, offsets, column, ir.IntType(8)):
            _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)

    return _define_intrinsic(types.void(array, _get_offsets_type(offsets), types.intp), emit_code)


@intrinsic
def load_uint64(_: Any, buffer: Any, offset: Any) -> Any:
    """Load the uint64 at any byte `offset` of `buffer`, without alignment."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(buffer)(context, builder, args[0]).data
        [pointer] = _emit_pointers(builder, data, args[1], _INT32(0), ir.IntType(64))
        return builder.load(pointer, align=1)

    return types.uint64(buffer, types.intp), generate_code


@intrinsic
def zeros(_: Any, rows: Any, lanes: Any) -> Any:
    """Return one register of zeros for each element of the tuple `rows`."""

    def emit_code(builder: Any, rows: Any, lanes: Any) -> list[Any]:
        return [_get_vector_type(len(lanes))(None)] * len(rows)

    return _define_intrinsic(RegisterBlock(len(rows), len(lanes))(rows, lanes), emit_code)


@intrinsic
def broadcast_lanes(_: Any, array: Any, offset: Any, rows: Any, lanes: Any) -> Any:
    """Return `len(rows)` registers, of which register k has `array[offset + k]` in every lane."""

    def emit_code(builder: Any, array: Any, offset: Any, rows: Any, lanes: Any) -> list[Any]:
        pointer = builder.gep(array, [offset])
        scalars = [builder.load(builder.gep(pointer, [_INT32(k)])) for k in range(len(rows))]
        return [_emit_splat(builder, scalar, len(lanes)) for scalar in scalars]

    return_type = RegisterBlock(len(rows), len(lanes))
    return _define_intrinsic(return_type(array, types.intp, rows, lanes), emit_code)


@intrinsic
def sum_rows(_: Any, value: Any) -> Any:
    """Return one register with the lane-wise sum of the registers in `value`."""

    def emit_code(builder: Any, rows: Any) -> list[Any]:
        row_sum = rows[0]
        for row in rows[1:]:
            row_sum = builder.fadd(row_sum, row, flags=["contract"])
        return [row_sum]

    return _define_intrinsic(RegisterBlock(1, value.lane_count)(value), emit_code)


@intrinsic
def sum_lanes(_: Any, first: Any, second: Any) -> Any:
    """Return a cache line with the sum of each register of `first` and `second`, then padding."""
    lane_count = first.lane_count
    # Add adjacent lanes within groups of four, where shuffles are cheapest, then across groups.
    within_mask = [
        start + k for start in range(0, lane_count, 4) for k in (0, 2, lane_count, lane_count + 2)
    ]
    across_mask = [start + k for start in range(0, 2 * lane_count, 8) for k in range(4)]
    levels = [(within_mask, 1)] * 2 + [(across_mask, 4)] * (lane_count.bit_length() - 3)

    def pair_rows(rows: list[Any]) -> Any:
        return zip(rows[::2], [*rows[1::2], rows[-1]], strict=False)

    def emit_code(builder: Any, first: Any, second: Any) -> list[Any]:
        rows: list[Any] = first + second
        for mask, stride in levels:
            shifted_mask = [lane + stride for lane in mask]
            rows = [
                builder.fadd(
                    _emit_shuffle(builder, a, b, mask), _emit_shuffle(builder, a, b, shifted_mask)
                )
                for a, b in pair_rows(rows)
            ]
        while (width := rows[0].type.count) < CACHE_LINE_FLOATS:
            rows = [_emit_shuffle(builder, a, b, range(2 * width)) for a, b in pair_rows(rows)]
        return rows

    return _define_intrinsic(RegisterBlock(1, CACHE_LINE_FLOATS)(first, second), emit_code)


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    """Return the scalar sum of the lanes of one register."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = builder.extract_value(args[0], 0)
        while half_width := row.type.count // 2:
            masks = range(half_width), range(half_width, 2 * half_width)
            row = builder.fadd(*(_emit_shuffle(builder, row, row, mask) for mask in masks))
        return builder.extract_element(row, _INT32(0))

    return types.float32(value), generate_code


@intrinsic
def unpack_bits(_: Any, bits: Any) -> Any:
    """Return a cache line in which lane k is bit k of `bits`, as 0.0 or 1.0."""

    def emit_code(builder: Any, bits: Any) -> list[Any]:
        low_bits = builder.trunc(bits, ir.IntType(CACHE_LINE_FLOATS))
        flags = builder.bitcast(low_bits, ir.VectorType(ir.IntType(1), CACHE_LINE_FLOATS))
        return [builder.uitofp(flags, _get_vector_type(CACHE_LINE_FLOATS))]

    return _define_intrinsic(RegisterBlock(1, CACHE_LINE_FLOATS)(types.intp), emit_code)


def _register_lanewise(function: Any, arity: int, emit_code: Callable[..., Any]) -> None:
    """Overload `function` for `RegisterBlock`, broadcasting scalars and single registers."""

    def get_result_type(*operand_types: Any) -> RegisterBlock | None:
        block_types = [operand for operand in operand_types if isinstance(operand, RegisterBlock)]
        return max(block_types, key=lambda block_type: block_type.row_count, default=None)

    def generate_code(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        result_type = signature.return_type

        def broadcast_operand(operand_type: Any, value: Any) -> Any:
            if isinstance(operand_type, RegisterBlock):
                repeat_count = result_type.row_count // operand_type.row_count
                return cgutils.unpack_tuple(builder, value) * repeat_count
            scalar = context.cast(builder, value, operand_type, types.float32)
            return [_emit_splat(builder, scalar, result_type.lane_count)] * result_type.row_count

        operands = zip(*map(broadcast_operand, signature.args, values, strict=True), strict=True)
        return cgutils.pack_array(builder, [emit_code(builder, *row) for row in operands])

    typer = (lambda a: get_result_type(a)) if arity == 1 else (lambda a, b: get_result_type(a, b))
    type_callable(function)(lambda context: typer)
    binary_signatures = [
        (RegisterBlock, RegisterBlock),
        (RegisterBlock, types.Number),
        (types.Number, RegisterBlock),
    ]
    for operand_types in [(RegisterBlock,)] if arity == 1 else binary_signatures:
        lower_builtin(function, *operand_types)(generate_code)


def _create_instruction_emitter(name: str) -> Callable[..., Any]:
    # "contract" fuses a multiply with an add. The other fast-math flags would hide a NaN.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _create_call_emitter(name: str) -> Callable[..., Any]:
    def emit_code(builder: Any, *rows: Any) -> Any:
        return _emit_call(builder, f"llvm.{name}.v{rows[0].type.count}f32", rows[0].type, *rows)

    return emit_code


for _operator, _instruction_name in [
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
]:
    _register_lanewise(_operator, 2, _create_instruction_emitter(_instruction_name))
_register_lanewise(abs, 1, _create_call_emitter("fabs"))
_register_lanewise(min, 2, _create_call_emitter("minnum"))
_register_lanewise(math.copysign, 2, _create_call_emitter("copysign"))
