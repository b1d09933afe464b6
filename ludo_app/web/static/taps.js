// What a tap on the board means. This is the one place that decides it, by geometry alone.
// Lengths are in squares.

const PIECE_RADIUS = 0.48;
const RING_RADIUS = 0.62;
const NEAR_MISS = 1.1; // A finger is wider than a piece.

export const TAG = { width: 1.86, height: 0.56 };

const distance = ([x, y], point) => Math.hypot(x - point.x, y - point.y);

const nearest = (things, measure) =>
  things.reduce((best, thing) => (best && measure(best) <= measure(thing) ? best : thing), null);

/**
 * The moves that a tap could mean, and the piece that it is on if that is the mover's and cannot
 * move. It may be played only if that comes to one move and no such piece.
 */
export function meaningOf(point, { frame, moves, tags }) {
  const pieces = Object.entries(frame.pieces).flatMap(([colour, own]) =>
    own.map(({ spot }, number) => ({ spot, number, isOwn: colour === frame.toMove })),
  );
  const moveOf = ({ number, isOwn }) => isOwn && moves.find(({ piece }) => piece === number);
  const depth = ({ spot }) => distance(spot, point) / (PIECE_RADIUS * spot[2]);
  const touched = nearest(pieces.filter((piece) => depth(piece) <= 1), depth);
  const within = ([x, y], width, height) =>
    Math.abs(x - point.x) <= width / 2 && Math.abs(y - point.y) <= height / 2;

  // A ring's rim spills into the next square, where it gives way to whatever is there.
  let rings = moves.filter(({ target }) => within(target, 1, 1));
  if (!touched) {
    const reached = moves.filter(({ target }) => distance(target, point) <= RING_RADIUS);
    const least = Math.min(...reached.map(({ target }) => distance(target, point)));
    rings = reached.filter(({ target }) => distance(target, point) < least + 0.1);
  }
  const labelled = tags.filter(({ at }) => within(at, TAG.width, TAG.height));
  const meant = [touched && moveOf(touched), ...rings, ...labelled.flatMap((tag) => tag.moves)];
  if (touched || meant.some(Boolean)) {
    const isStuck = touched?.isOwn && !moveOf(touched);
    return { moves: meant.filter(Boolean), stuck: isStuck ? touched.number : null };
  }

  const near = pieces.filter(({ spot }) => distance(spot, point) <= NEAR_MISS);
  const stuck = nearest(near.filter((piece) => piece.isOwn && !moveOf(piece)), depth);
  const nearRings = moves.filter(({ target }) => distance(target, point) <= NEAR_MISS);
  const nearPieces = near.sort((a, b) => depth(a) - depth(b)).map(moveOf).filter(Boolean);
  return { moves: [...nearPieces, ...nearRings], stuck: stuck?.number ?? null };
}
