// The one pool of workers, which helps every caller.
#pragma once

#include <vector>

namespace fastnn {

// Work that any one member of a team finishes alone if the others do not come.
class Job {
 public:
  virtual void work(int member) noexcept = 0;

 protected:
  ~Job() = default;
};

// Workers start when a job first needs them. Only dynamic ones give way when cores are short.
void configure_workers(int count, bool dynamic, const std::vector<int>& places);

// The workers that have a core to run on, as far as is known.
int usable_workers();

// Works on the job as member 0, and offers it to at most `helpers` free workers. Waits only for those that
// took up the offer.
void run_with_helpers(Job& job, int helpers);

}  // namespace fastnn
