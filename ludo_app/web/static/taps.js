// What a tap on the board means. This is the one place that decides it, by geometry alone.
// Lengths are in squares.

const PIECE_RADIUS = 0.48;
const GLOW_RADIUS = 0.68; // To the corners of a glow at its widest.
const RING_RADIUS = 0.62;
const NEAR_MISS = 1.1; // A finger is wider than a piece.

/**
 * The moves that a tap could mean, and the piece that it is on if that is the mover's and cannot
 * move. It may be played only if that comes to one move and no such piece.
 */
export function meaningOf(point, { frame, moves, tags, picked }) {
  const distance = ([x, y]) => Math.hypot(x - point.x, y - point.y);
  const within = ([x, y], width, height) =>
    Math.abs(x - point.x) <= width / 2 && Math.abs(y - point.y) <= height / 2;
  const inSquare = ([x, y]) => within([Math.floor(x) + 0.5, Math.floor(y) + 0.5], 1, 1);
  const covers = (spot, radius) => distance(spot) <= radius * spot[2];

  const own = frame.pieces[frame.toMove]
    .map((piece, number) => ({ ...piece, number, move: moves.find((m) => m.piece === number) }))
    .sort((a, b) => distance(a.spot) - distance(b.spot));
  const movable = own.filter(({ move }) => move);
  const stuck = own.filter(({ move }) => !move);
  // Pieces that stand together share a ring, which then means the one that is picked.
  const ringed = (isNear) =>
    [...(picked ? [picked] : []), ...moves].filter(({ landings }) => landings.some(isNear));

  const meant = [
    ...movable.filter(({ spot }) => inSquare(spot) || covers(spot, GLOW_RADIUS)).map((p) => p.move),
    ...ringed((landing) => within(landing, 1, 1) || distance(landing) <= RING_RADIUS),
    ...moves.filter(({ piece }) => tags.some((t) => t.piece === piece && within(t.at, ...t.size))),
  ];
  // Nobody means to move a piece that is home, so a ring beside one needs no question.
  const touched = stuck.find(({ spot, where }) =>
    where === "home"
      ? !meant.length && covers(spot, PIECE_RADIUS)
      : inSquare(spot) || covers(spot, PIECE_RADIUS),
  );
  const pieces = Object.values(frame.pieces).flat();
  if (meant.length || touched || pieces.some(({ spot }) => covers(spot, PIECE_RADIUS)))
    return { moves: meant, stuck: touched?.number ?? null };

  const isNear = (place) => distance(place) <= NEAR_MISS;
  return {
    moves: [...movable.filter(({ spot }) => isNear(spot)).map((p) => p.move), ...ringed(isNear)],
    stuck: stuck.find(({ spot }) => isNear(spot))?.number ?? null,
  };
}
