"""The Measure panel's folded controls for angles, distances, plots, the fit and the table."""

import functools
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QMenu, QPushButton, QWidget

from gui.video.measure.scene_options import show_choices
from gui.video.session import VideoSession
from gui.widgets.controls import create_combo_box
from gui.widgets.factories import (
    configure_widget,
    create_button,
    create_column,
    create_label,
    create_row,
    create_tool_button,
)
from tracking.motion.quantities import list_quantity_titles
from tracking.project.analysis import (
    TRAJECTORY_KEY,
    Analysis,
    FitModel,
    FitSettings,
    Relation,
    get_relation_key,
)


def edit_analysis(session: VideoSession, change: Callable[[Analysis], Analysis]) -> None:
    """Change the project's analysis, as one undo step.

    Args:
        session: Provides and edits the project.
        change: Maps the current settings to the new ones.
    """
    session.edit_project(lambda project: replace(project, analysis=change(project.analysis)))


class AnalysisOptionsWidget(QWidget):
    """Edits the project's `Analysis`.

    Args:
        session: Provides and edits the project.
        add_point_action: Adds a point target.
    """

    def __init__(self, session: VideoSession, add_point_action: QAction) -> None:
        super().__init__()
        self._session = session
        self.target_combo_boxes = [
            create_combo_box("First target", "One end of the distance or of the angle."),
            create_combo_box("Second target", "The other end of the distance, or the vertex of the angle."),
            create_combo_box("Third target", "The other end of the angle."),
        ]
        self.distance_button = create_button(
            "Distance", "Measure the distance between the first two targets.", lambda: self._add_relation(2)
        )
        self.angle_button = create_button(
            "Angle", "Measure the angle at the second target.", lambda: self._add_relation(3)
        )
        self.remove_button = self._create_menu_button(
            "Remove", "Remove an angle or a distance.", self._fill_remove_menu
        )
        self.plots_button = self._create_menu_button(
            "Plots", "Choose the plotted quantities.", self._fill_plots_menu
        )
        self.table_checkbox = configure_widget(QCheckBox("Table"), "Show the values of each frame.")
        self.fit_combo_box = create_combo_box(
            "Fitted quantity", "Fit a quantity against time. Drag the ends of the range on its plot."
        )
        self.model_combo_box = create_combo_box("Fit model", "The fitted polynomial.")
        self.setLayout(
            create_column(
                create_row(create_label("Angles and distances"), None, create_tool_button(add_point_action)),
                create_row(*self.target_combo_boxes),
                create_row(self.distance_button, self.angle_button, self.remove_button),
                create_row(create_label("Fit"), self.fit_combo_box, self.model_combo_box),
                create_row(self.plots_button, None, self.table_checkbox),
            )
        )
        for combo_box in self.target_combo_boxes:
            combo_box.activated.connect(self._update_buttons)
        for combo_box in self.fit_combo_box, self.model_combo_box:
            combo_box.activated.connect(self._set_fit)
        session.changed.connect(self._update_inputs)

    def _create_menu_button(self, text: str, tooltip: str, fill_menu: Callable[[QMenu], None]) -> QPushButton:
        button = create_button(text, tooltip, lambda: None)
        menu = QMenu(button)
        menu.aboutToShow.connect(menu.clear)
        menu.aboutToShow.connect(lambda: fill_menu(menu))
        button.setMenu(menu)
        return button

    def _fill_remove_menu(self, menu: QMenu) -> None:
        titles = list_quantity_titles(self._session.project)
        for relation in self._session.project.analysis.relations:
            change = functools.partial(Analysis.without_relations, relations=[relation])
            self._add_menu_action(menu, titles[get_relation_key(relation)], change)

    def _fill_plots_menu(self, menu: QMenu) -> None:
        project = self._session.project
        for key, title in (list_quantity_titles(project) | {TRAJECTORY_KEY: "path"}).items():
            action = self._add_menu_action(menu, title, functools.partial(Analysis.toggle_plot, key=key))
            action.setCheckable(True)
            action.setChecked(key in project.analysis.plotted)

    def _add_menu_action(self, menu: QMenu, title: str, change: Callable[[Analysis], Analysis]) -> QAction:
        action = menu.addAction(title.replace("&", "&&"))
        action.triggered.connect(lambda: edit_analysis(self._session, change))
        return action

    def _get_relation(self, count: int) -> Relation | None:
        relation = tuple(combo_box.currentData() for combo_box in self.target_combo_boxes[:count])
        return relation if len(set(relation) - {None}) == count else None

    def _add_relation(self, count: int) -> None:
        if relation := self._get_relation(count):
            edit_analysis(self._session, lambda analysis: analysis.with_relation(relation))

    def _set_fit(self) -> None:
        project, key = self._session.project, self.fit_combo_box.currentData()
        model = FitModel(self.model_combo_box.currentData())
        previous = project.analysis.fit or FitSettings(key, model, project.frames[0], project.frames[-1])
        fit = replace(previous, quantity=key, model=model) if key else None
        edit_analysis(self._session, lambda analysis: analysis.with_fit(fit))

    def _update_inputs(self) -> None:
        project = self._session.project
        names = {track.id: track.label.name for track in project.tracks}
        for index, combo_box in enumerate(self.target_combo_boxes):
            default_id = project.tracks[index].id if index < len(project.tracks) else None
            show_choices(
                combo_box, names, combo_box.currentData() if combo_box.currentData() in names else default_id
            )
        fit = project.analysis.fit
        show_choices(
            self.fit_combo_box, {"": "nothing"} | list_quantity_titles(project), fit.quantity if fit else ""
        )
        models = {model.value: model.value for model in FitModel}
        show_choices(self.model_combo_box, models, (fit.model if fit else FitModel.PARABOLA).value)
        self.model_combo_box.setEnabled(fit is not None)
        self._update_buttons()

    def _update_buttons(self) -> None:
        self.distance_button.setEnabled(self._get_relation(2) is not None)
        self.angle_button.setEnabled(self._get_relation(3) is not None)
        self.remove_button.setEnabled(bool(self._session.project.analysis.relations))
