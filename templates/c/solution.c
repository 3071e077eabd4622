// The candidate: an insertion sort, which is easy to beat.

#include <stdio.h>
#include <stdlib.h>

static void sort(long *numbers, size_t length) {
    for (size_t end = 1; end < length; end++) {
        long number = numbers[end];
        size_t place = end;
        for (; place > 0 && numbers[place - 1] > number; place--) numbers[place] = numbers[place - 1];
        numbers[place] = number;
    }
}

// A call brings its arguments on stdin, as in [[3,1,2]], and takes its answer from stdout.
int main(void) {
    long *numbers = NULL, number;
    size_t length = 0, capacity = 0;
    while (scanf("%*[][, ]%ld", &number) == 1) {
        if (length == capacity) {
            capacity = 2 * capacity + 16;
            numbers = realloc(numbers, capacity * sizeof *numbers);
            if (!numbers) return 1;
        }
        numbers[length++] = number;
    }
    sort(numbers, length);
    putchar('[');
    for (size_t i = 0; i < length; i++) printf("%s%ld", i > 0 ? "," : "", numbers[i]);
    puts("]");
    return 0;
}
