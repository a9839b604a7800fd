"""The steps of each command, as short scripts over the lower packages. Only steps that run a model import torch."""
