"""Stands in for the module `time`, so that a test of waiting does not wait."""


class Clock:
    def __init__(self, meanwhile=lambda: None):
        self.now, self.sleeps, self._meanwhile = 0.0, [], meanwhile

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds
        self._meanwhile()
