// Runs a firmware image on simavr's ATmega328P in real time, for firmware.py.
// Each line of input is a letter and a number; each line of output is an event, a value and the chip's time in us.

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>

enum { CYCLES_PER_US = 16, STEP_US = 2000, CONTACT = 4, EXIT = 5, BUZZER = 6, RELAY = 7, SERVO = 1 };

static avr_t *avr;
static int switches = 1 << EXIT;  // port D's inputs: door shut, button released
static int uart_full;
static unsigned char pending[1 << 16];
static unsigned short pending_in, pending_out;

static long long chip_us(void) { return avr->cycle / CYCLES_PER_US; }

static long long wall_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static void print_event(avr_irq_t *irq, uint32_t value, void *name) {
  printf("%s %u %lld\n", (char *)name, value & 0xFF, chip_us());
}

static void set_uart_full(avr_irq_t *irq, uint32_t value, void *full) { uart_full = full != NULL; }
static void never_sleep(avr_t *chip, avr_cycle_count_t cycles) {}
static avr_irq_t *pin(char port, int bit) { return avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(port), bit); }
static avr_irq_t *uart(int line) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), line); }

static void set_switch(int bit, int high) {
  switches = (switches & ~(1 << bit)) | high << bit;
  avr_ioport_external_t outside = {.name = 'D', .mask = 1 << CONTACT | 1 << EXIT, .value = switches};
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &outside);
  avr_raise_irq(pin('D', bit), high);
}

// A reset clears the port's input register, but simavr passes a level on only when it changes.
static void hold_switches(void) {
  for (int bit = CONTACT; bit <= EXIT; bit++) {
    pin('D', bit)->flags &= ~IRQ_FLAG_FILTERED;
    set_switch(bit, switches >> bit & 1);
  }
}

static void run_for(long long us) {
  for (long long until = chip_us() + us; chip_us() < until;) {
    while (!uart_full && pending_out != pending_in) avr_raise_irq(uart(UART_IRQ_INPUT), pending[pending_out++]);
    if (avr_run(avr) == cpu_Crashed) exit(1);
  }
}

static void hang(void) {
  const uint8_t jump_to_itself[] = {0xFF, 0xCF};
  run_for(100);
  while (avr->state != cpu_Sleeping) avr_run(avr);
  avr->pc = avr->flashend - 1;
  memcpy(avr->flash + avr->pc, jump_to_itself, 2);
  avr->state = cpu_Running;
}

int main(int count, char **arguments) {
  static elf_firmware_t firmware;
  if (count != 2 || elf_read_firmware(arguments[1], &firmware)) return 2;
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  firmware.frequency = CYCLES_PER_US * 1000000;
  avr_load_firmware(avr, &firmware);
  avr->sleep = never_sleep;
  uint32_t no_flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), print_event, "byte");
  avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), set_uart_full, "full");
  avr_irq_register_notify(uart(UART_IRQ_OUT_XON), set_uart_full, NULL);
  avr_irq_register_notify(pin('B', SERVO), print_event, "servo");
  avr_irq_register_notify(pin('D', RELAY), print_event, "relay");
  avr_irq_register_notify(pin('D', BUZZER), print_event, "buzzer");
  hold_switches();

  setvbuf(stdin, NULL, _IONBF, 0);  // so that poll sees all that is unread
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  for (;;) {
    long long began_us = wall_us();
    char line[32];
    while (poll(&input, 1, 0) > 0) {
      if (!fgets(line, sizeof line, stdin)) return 0;
      int number = atoi(line + 1);
      switch (line[0]) {
        case 'b': pending[pending_in++] = number; break;
        case 'd': set_switch(CONTACT, number); break;
        case 'e': set_switch(EXIT, !number); break;
        case 'h': hang(); break;
        case 'r': avr_reset(avr); pending_out = pending_in; hold_switches(); break;
        case 's': run_for(number * 1000LL); print_event(NULL, 0, "skipped"); break;
      }
    }
    run_for(STEP_US);
    fflush(stdout);
    long long spare_us = began_us + STEP_US - wall_us();
    if (spare_us > 0) usleep(spare_us);
  }
}
