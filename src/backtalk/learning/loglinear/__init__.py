"""Log-linear learning over another system's candidates, in lists or in forests. It needs no torch."""
