"""Problems with the data or the settings that only show while fitting."""

from decimal import ROUND_DOWN, Context


class FitError(ValueError):
    """The model cannot be fitted as asked. The message says what to change."""


class KernelOverflowError(FitError):
    def __init__(self, log10_size: float) -> None:
        super().__init__(
            f"Kernel values would reach about 1e{log10_size:.0f} and overflow the solver's "
            "arithmetic. Scale the features, or lower gamma or the degree."
        )


class NotSeparableError(FitError):
    def __init__(self) -> None:
        super().__init__(
            "C=inf asks for a hard margin, but the classes overlap or their margin is too thin "
            "to resolve (in regression: no function stays within epsilon of every target). "
            "Use a finite C, scale the features, or choose a more flexible kernel."
        )


class InfeasibleNuError(FitError):
    def __init__(self, nu: float, largest: float) -> None:
        # Rounded down, so that the value in the message works.
        shown = Context(prec=6, rounding=ROUND_DOWN).create_decimal(repr(float(largest)))
        super().__init__(
            f"nu={nu:g} is infeasible for these class sizes: the largest feasible nu is "
            f"{float(shown):g}, twice the smaller class's share of the rows. "
            "Lower nu, or use class_weight='balanced'."
        )


class NoMarginError(FitError):
    def __init__(self) -> None:
        super().__init__(
            "nu is too small for these classes: they overlap so much that no margin is left. "
            "Raise nu above the share of rows that this kernel must misclassify."
        )
