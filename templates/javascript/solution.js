// The candidate: an insertion sort, which is easy to beat.

export function sort(xs) {
  const result = [];
  for (const x of xs) {
    let place = result.length;
    for (; place > 0 && result[place - 1] > x; place--) {
      result[place] = result[place - 1];
    }
    result[place] = x;
  }
  return result;
}
