"""Learning from feedback: objectives, the methods that use them, the training loops, and reward estimators."""
