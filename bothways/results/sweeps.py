from bothways.analysis.sweeps import Sweep as Sweep  # MOVED
