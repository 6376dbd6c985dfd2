"""Proximal policy optimisation (Schulman et al., 2017). One iteration, in the order of the files:

1. `algorithm.py` asks the runners for a batch, and hands it to the learner.
2. `runner.py` draws actions from the policy, and computes advantages by GAE. In an asynchronous
   run, `fragments.py` finishes them once the batch is in.
3. `learner.py` normalises them, and goes through the batch in shuffled minibatches.
4. `loss.py` has the clipped surrogate loss. On a CPU, `fused_loss.py` computes the same.

`settings.py` has the hyperparameters.
"""
