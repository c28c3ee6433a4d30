"""TEMPORARY"""

from functools import wraps


def was(old, new):
    def decorate(function):
        @wraps(function)
        def call(*args, **options):
            return function(
                *args, **{new if key == old else key: value for key, value in options.items()}
            )

        return call

    return decorate
