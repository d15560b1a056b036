"""Array annotations and shape checks."""

from typing import Any

from numpy.typing import NDArray

from spac.core.errors import SpacError

Array = NDArray[Any]


def require_shape(name: str, array: Array, shape: tuple[int | None, ...]) -> None:
    """Refuse an array of another shape. `None` stands for any length."""
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if not fits:
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise SpacError(f"{name} has shape {array.shape}, but ({wanted}) is needed.")
