from vetcasa_native.tracking.engine import Engine

class Casa(Engine):
    def __init__(self, fps: float, um_per_px: float, params: dict[str, object]) -> None: ...
