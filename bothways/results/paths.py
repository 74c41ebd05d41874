from bothways.results.panels import path_panel as path_panel  # MOVED
