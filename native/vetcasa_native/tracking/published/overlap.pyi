from vetcasa_native.tracking.engine import Engine

class OverlapTracker(Engine):
    def __init__(self, fps: float) -> None: ...
