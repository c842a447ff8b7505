"""From a job to a result and its report, in processes whose loss costs one attempt at one film."""
