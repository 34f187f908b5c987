"""A policy tree as a diagram."""

from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from replication.plots.axes import colours, given_or_new, short
from replication.policy.rules import Branch
from replication.policy.tree import PolicyTree
from replication.rendering.figures import GREY
from replication.wording import printable

_LINE_WIDTH = 24


def policy(tree: PolicyTree, ax: Axes | None = None) -> Axes:
    """The tree from left to right, with each leaf's action and number of training rows.

    Parameters
    ----------
    tree : a fitted PolicyTree
    ax : Axes, optional
    """
    root = tree.branches()
    depths = [len(path) for path, _ in root.leaves()]
    axes, depth, heights = given_or_new(ax, 0.5 + 0.6 * len(depths)), max(depths), iter(range(len(depths)))
    shades = dict(zip(tree.actions_.tolist(), colours(baseline=True), strict=False))

    def draw(branch: Branch, level: int) -> float:
        """Returns the branch's height."""
        if not branch.children:
            height: float = next(heights)
            box = {"boxstyle": "round,pad=0.35", "fc": to_rgba(shades[branch.action], 0.25), "ec": "none"}
            label = f"{fill(short(branch.action), 16, break_long_words=False)}\n{branch.rows:,} rows"
            axes.text(depth + 0.05, height, label, va="center", bbox=box, parse_math=False)
            return height
        below = [draw(child, level + 1) for child in branch.children]
        axes.plot([level, level], below, color=GREY)
        for child, height in zip(branch.children, below, strict=True):
            axes.plot([level, level + 1 if child.children else depth], [height, height], color=GREY)
            condition = fill(printable(child.condition).replace("<=", "≤").replace(">=", "≥"), _LINE_WIDTH)
            axes.text(level + 0.04, height - 0.05, condition, va="bottom", parse_math=False)
        return sum(below) / 2

    draw(root, 0)
    axes.set(xlim=(-0.05, depth + 0.65), ylim=(len(depths) - 0.5, -0.7))
    axes.set_axis_off()
    return axes
