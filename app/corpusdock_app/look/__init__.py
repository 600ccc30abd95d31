"""How the window looks: colours, icons, and the widgets that several panes share."""
