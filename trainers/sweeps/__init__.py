"""`sparring sweep`: a search over settings on Ray Tune, in which every trial is an ordinary run.

`launch.py` is the place to start. Tune decides which trial trains next, and where. The trial gets
its run's folder from the `Coordinator` on the driver, trains for one stage, and sends it back.
"""
