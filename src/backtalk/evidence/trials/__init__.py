"""The statistics of trials on live traffic."""
