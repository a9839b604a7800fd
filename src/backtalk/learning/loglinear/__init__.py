"""Log-linear learning over another system's n-best lists or forests, without torch.

Equation and section numbers in this package refer to Kreutzer (2020).
"""
