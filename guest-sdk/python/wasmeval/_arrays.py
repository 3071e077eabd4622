"""numpy's arrays as data. numpy is there only in the guests that import it."""

import sys
from typing import Any

# Numbers, text and times. Any other kind of array may hold pointers.
PLAIN_KINDS = "biufcSUMm"


def numpy() -> Any:
    return sys.modules.get("numpy")


def is_numpy(value: object) -> bool:
    return (np := numpy()) is not None and isinstance(value, (np.ndarray, np.generic))


def is_array(value: object) -> bool:
    return (np := numpy()) is not None and isinstance(value, np.ndarray)


def is_plain(value: Any) -> bool:
    return value.dtype.kind in PLAIN_KINDS


def as_python(value: Any) -> object:
    plain = value.tolist()
    # Python has no number as wide as a long double, so `tolist` leaves those as they are.
    if isinstance(plain, numpy().generic):
        return complex(value) if value.dtype.kind == "c" else float(value)
    return plain


def dtype(name: str) -> Any:
    parsed = numpy().dtype(str.__str__(name))
    if parsed.kind not in PLAIN_KINDS:
        raise ValueError(f"an array cannot have the type {name}")
    return parsed


def scalar(name: str, data: bytes) -> Any:
    return numpy().frombuffer(data, dtype(name)).reshape(())[()]


def create(name: str) -> Any:
    """An empty array. It grows when it is filled, by no more than the bytes that were sent."""
    return numpy().empty(0, dtype(name))


def contents(array: Any) -> list[object]:
    array = numpy().asarray(array)
    return [" ".join(map(str, array.shape)).encode(), array.tobytes(), bool(array.flags.writeable)]


def fill(array: Any, shape: bytes, data: bytes, writeable: bool) -> None:
    source = numpy().frombuffer(data, array.dtype).reshape([int(length) for length in shape.split()])
    is_new = array.shape == (0,) and array.flags.owndata
    if is_new or array.shape != source.shape:
        if not is_new and array.size != source.size:
            raise ValueError("an array was resized")
        array.resize(source.shape, refcheck=False)
    if array.flags.writeable:
        array[...] = source
    if is_new:
        array.flags.writeable = bool(writeable)
