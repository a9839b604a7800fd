"""What the commands do: each a short script over the packages below. Only those that run a model import torch."""
