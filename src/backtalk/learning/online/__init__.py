"""Online learning: the model shows translations to a teacher, and learns while the feedback comes in."""
