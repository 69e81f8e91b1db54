"""Each frame's true time, pose and fitness, and the flow of the liquid: settled once, here.

Later stages get steady positions in true time, and do not estimate these again.
"""
