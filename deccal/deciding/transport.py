"""The transportation problem with many rows and few columns: give each row a column, at the least total cost."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from deccal.core.arrays import Array, Indices


def cheapest_assignment(costs: Array, capacities: Array) -> tuple[Indices, Array] | None:
    """The optimum, by successive shortest paths. None if the rows cannot all be placed.

    Rows are placed one at a time, each by the cheapest chain of moves that ends in a column with room. The paths run
    over the columns alone, so n rows take O(n k² log n) steps.

    Args:
        costs: (n, k). Infinite where a row may not have the column.
        capacities: The most rows of each column, which may be infinite: (k,).

    Returns:
        Each row's column, (n,), and what one more place in each column would save, (k,).

    Example:
        >>> columns, prices = cheapest_assignment(np.array([[0.0, 5], [0, 9], [0, 2]]), np.array([1, np.inf]))
        >>> columns.tolist(), prices.tolist()
        ([1, 0, 1], [5.0, 0.0])
    """
    least = costs.min(axis=1)
    if np.isinf(least).any():
        return None
    # The rows with most to lose go first, so that few have to move later. Among equals the earlier row is served.
    order = np.argsort(least - costs[:, capacities.argmax()], kind="stable")
    assignment = _Assignment(costs[order].tolist(), capacities.tolist())
    if not all(map(assignment.place, range(len(costs)))):
        return None
    columns = np.empty(len(costs), np.intp)
    columns[order] = assignment.columns
    return columns, np.array(assignment.prices)


class _Assignment:
    """The rows placed so far. Each is in its cheapest column once prices are added, and only full columns have one."""

    def __init__(self, costs: Sequence[Sequence[float]], capacities: list[float]) -> None:
        count = len(capacities)
        self.columns = [-1] * len(costs)
        self.prices = [0.0] * count
        self._costs = costs
        self._room = capacities
        # For each pair of columns, a heap of the first one's rows by the cost of moving them to the second.
        self._moves: list[list[list[tuple[float, int]]]] = [[[] for _ in range(count)] for _ in range(count)]

    def place(self, row: int) -> bool:
        """Add a row, by Dijkstra's search from it to a column with room. False if none can be reached."""
        prices = self.prices
        distances = [cost + price for cost, price in zip(self._costs[row], prices, strict=True)]
        entering = [row] * len(prices)  # the row that the shortest path moves into each column
        unvisited = list(range(len(prices)))
        full: list[int] = []
        while True:
            column = min(unvisited, key=distances.__getitem__, default=None)
            if column is None or distances[column] == math.inf:
                return False
            if self._room[column]:
                break
            unvisited.remove(column)
            full.append(column)
            for target in unvisited:
                cost, mover = self._cheapest_move(column, target)
                distance = distances[column] - prices[column] + cost + prices[target]
                if distance < distances[target]:
                    distances[target] = distance
                    entering[target] = mover

        for each in full:
            prices[each] += distances[column] - distances[each]
        self._room[column] -= 1
        while column >= 0:
            column = self._move(entering[column], column)
        return True

    def _cheapest_move(self, source: int, target: int) -> tuple[float, int]:
        heap = self._moves[source][target]
        while heap and self.columns[heap[0][1]] != source:  # that row has left since
            heapq.heappop(heap)
        return heap[0] if heap else (math.inf, -1)

    def _move(self, row: int, column: int) -> int:
        """Put the row into the column. Gives the one that it left, or −1."""
        left = self.columns[row]
        self.columns[row] = column
        if self._room[column] < math.inf:  # else no row ever has to leave
            costs = self._costs[row]
            for target, heap in enumerate(self._moves[column]):
                if target != column:
                    heapq.heappush(heap, (costs[target] - costs[column], row))
        return left
