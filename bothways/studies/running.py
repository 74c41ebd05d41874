from bothways.studies.engine import StudyRun as StudyRun  # MOVED
